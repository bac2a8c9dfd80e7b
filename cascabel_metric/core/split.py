"""One gold split, test or training: its words and its spans."""

from dataclasses import dataclass

from cascabel_metric.core.annotations import Origin, SpanLists, Tags
from cascabel_metric.core.corpus import Corpus, Labelled
from cascabel_metric.core.decoding import Side
from cascabel_metric.core.errors import InputError
from cascabel_metric.core.evaluation import read_references
from cascabel_metric.core.labels import refuse_two_spellings, with_shared_labels
from cascabel_metric.core.locating import locate
from cascabel_metric.core.options import Options
from cascabel_metric.core.spans import Axis, Spans


@dataclass(frozen=True, eq=False)
class Split:
    source: Labelled
    corpus: Corpus
    """The words, without any whose tag is -100."""
    side: Side
    scheme: str | None
    spans: Spans
    """Those of `side` that are scored."""

    @classmethod
    def of(cls, source: Labelled, options: Options) -> "Split":
        annotation, corpus = source.annotation, source.corpus
        if corpus is None:
            raise InputError(f"{source.name} has tags but no words. Give each word before its tag.")
        if isinstance(annotation, Tags) and (scored := annotation.is_scored()) is not None:
            annotation, corpus = annotation.keeping(scored), corpus.keeping(scored)
        if isinstance(annotation, SpanLists):
            side = locate(annotation, corpus, options)
            refuse_two_spellings(side.spans.labels, source.name)
        else:
            side = read_references(annotation, Axis(corpus.offsets), options)
        (spans,) = with_shared_labels([side.spans], options.labels)
        return cls(source, corpus, side, options.scheme or side.usage.infer_scheme(), spans)

    def size(self) -> dict[str, int]:
        return {"sentences": len(self.corpus), "tokens": self.axis.tokens, "spans": len(self.spans)}

    @property
    def masked(self) -> int:
        """The positions that were removed because their tag is -100."""
        tags = self.side.tags
        return len(self.source.annotation.codes) - len(tags.codes) if tags else 0

    @property
    def axis(self) -> Axis:
        return Axis(self.corpus.offsets)

    @property
    def origin(self) -> Origin:
        """Finds a token in the user's data."""
        if self.side.tags is None:
            return self.side.origin.of_tokens(self.corpus.offsets)
        return self.side.tags.origin
