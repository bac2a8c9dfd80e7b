"""How a profiler reads batches: what is fixed beforehand, since one is too small to infer from."""

from dataclasses import dataclass, field, replace
from typing import Any

from cascabel_metric.core.annotations import IGNORED, Tags
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError
from cascabel_metric.core.options import Options
from cascabel_metric.core.split import Split
from cascabel_metric.core.styles import ID, OUTSIDE, infer_style
from cascabel_metric.formats.batches import read_batch


@dataclass(frozen=True)
class BatchReader:
    tokens_column: str = "tokens"
    tags_column: str = "ner_tags"
    options: Options = field(default_factory=Options)
    tags: tuple[str, ...] = ()
    """A whole split's distinct tags. They join each batch's own, and so decide its style."""

    def fixed_by(self, split: Split) -> "BatchReader":
        tags = split.side.tags
        if tags is None:
            return self
        options = replace(self.options, label_names=self.options.label_names or tags.class_names)
        return replace(self, options=options, tags=tuple(sorted(set(tags.names))))

    def batch(self, batch: Any) -> Split:
        return self.split(read_batch(batch, "batch", self.tokens_column, self.tags_column))

    def split(self, source: Labelled) -> Split:
        tags = source.annotation
        if isinstance(tags, Tags):
            if place := tags.place_of(IGNORED):
                raise InputError(
                    f"{place} is -100, but a profile needs a tag for every token. Profile the "
                    "words, before they are tokenized for a model."
                )
            if not tags.class_names and not any(map(ID.fullmatch, tags.names)):
                names = tags.names + self._tags_beyond(tags.names)
                source = replace(source, annotation=replace(tags, names=names))
        return Split.of(source, self.options)

    def _tags_beyond(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Those of other labels, so that a batch's own spelling of a label stands."""
        style = infer_style([tag for tag in self.tags if tag not in OUTSIDE], self.options.scheme)

        def label_of(tag: str) -> str:
            return (parts.label if (parts := style.split(tag)) else tag).casefold()

        own = set(map(label_of, names))
        return tuple(tag for tag in self.tags if label_of(tag) not in own)
