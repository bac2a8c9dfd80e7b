"""One gold split, test or training: its words and its spans."""

from dataclasses import dataclass

from cascabel_metric.core.annotations import Origin, SpanLists, Tags
from cascabel_metric.core.corpus import Corpus, Labelled
from cascabel_metric.core.decoding import Side
from cascabel_metric.core.errors import InputError, Remedy, listed
from cascabel_metric.core.evaluation import read_references
from cascabel_metric.core.labels import refuse_two_spellings, with_shared_labels
from cascabel_metric.core.locating import locate
from cascabel_metric.core.options import Options
from cascabel_metric.core.spans import Axis, Spans

_ENOUGH_TO_SHARE_A_LABEL = 20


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

    @property
    def all_spans(self) -> Spans:
        """Whatever `labels` chose: in training, a span that is not scored is still no O."""
        return with_shared_labels([self.side.spans])[0]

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


def require_a_shared_label(gold: Split, other: Spans, name: str) -> None:
    """Without one, a report would be all zeros, through no fault of the model."""
    ours, theirs = gold.side.spans.used_labels(), other.used_labels()
    is_enough = min(len(gold.side.spans), len(other)) >= _ENOUGH_TO_SHARE_A_LABEL
    if is_enough and not set(map(str.casefold, ours)) & set(map(str.casefold, theirs)):
        raise InputError(
            f"{name} has the labels {listed(theirs)}, and shares none with {gold.source.name}, "
            f"which has {listed(ours)}.",
            Remedy("To say which is which, for example", "label_map", {theirs[0]: ours[0]}),
        )
