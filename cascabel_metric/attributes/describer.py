"""Every attribute of some spans, given what is known besides them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from cascabel_metric.attributes.config import CharLMConfig
from cascabel_metric.attributes.custom import Dimension, in_sentences
from cascabel_metric.attributes.exposure import Exposure
from cascabel_metric.attributes.names import BUILT_IN
from cascabel_metric.attributes.surface import Columns, surface_columns
from cascabel_metric.attributes.word_lists import WordList, share_in_lexicon
from cascabel_metric.core import arrow
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.spans import Spans

if TYPE_CHECKING:
    from cascabel_metric.attributes.shape import Shape

MAX_HELD_TOKENS = 50_000_000


class Training(NamedTuple):
    corpus: Corpus
    spans: Spans


@dataclass(frozen=True, eq=False)
class Describer:
    """Each part that is present adds its attributes to the surface ones."""

    training: Training | None = None
    lexicon: WordList | None = None
    gazetteer: WordList | None = None
    dimensions: tuple[Dimension, ...] = ()
    shape: "Shape | None" = None

    def __post_init__(self) -> None:
        for dimension in self.dimensions:
            if dimension.name in BUILT_IN:
                raise InputError(
                    f"The dimension {shown(dimension.name)} is built in. Rename yours."
                )

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        # Without the index, so that `datasets` hashes it alike before and after use.
        return Describer, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def exposure(self) -> Exposure | None:
        return Exposure(*self.training) if self.training else None

    def with_shape(self, config: CharLMConfig, cache: bool = False) -> "Describer":
        """Trains the character models, if there is anything to train them on."""
        if not self.training or not self.exposure:
            return self
        from cascabel_metric.attributes.shape import Material
        from cascabel_metric.attributes.shape_store import cached_shape
        from cascabel_metric.attributes.shape_training import train_shape

        corpus, spans = self.training
        texts = corpus.texts(spans.bounds)
        material = Material(self.exposure.outside_words(), texts, spans.label, spans.labels)
        return replace(self, shape=(cached_shape if cache else train_shape)(material, config))

    def span_columns(self, corpus: Corpus, spans: Spans, is_training: bool = False) -> Columns:
        """With `is_training`, each span's own occurrence is left out of its exposure."""
        if (held := spans.bounds.total_length()) > max(MAX_HELD_TOKENS, 20 * len(corpus.tokens)):
            raise InputError(
                f"The spans nest so deeply that they hold {held:,} tokens in all, and describing "
                f"them stops at {MAX_HELD_TOKENS:,}. For the scores and error counts alone, use "
                "span_scores() and error_counts(), or score."
            )
        if (spans.start == spans.end).any():
            return self._with_unplaced(corpus, spans)
        columns = surface_columns(corpus, spans)
        if self.exposure:
            columns |= self.exposure.span_columns(corpus, spans, is_training)
        if self.lexicon:
            columns["in_lexicon"] = share_in_lexicon(corpus, spans, self.lexicon)
        if self.gazetteer:
            columns["in_gazetteer"] = arrow.from_numpy(self.gazetteer.has(columns["text"]))
        if self.shape:
            columns |= self.shape.span_columns(corpus, spans, corpus.texts(spans.bounds))
        if self.dimensions:
            objects = in_sentences(corpus, spans)
            columns |= {dimension.name: dimension.column(objects) for dimension in self.dimensions}
        return columns

    def _with_unplaced(self, corpus: Corpus, spans: Spans) -> Columns:
        """A mention that is not in the text has a label and a text, and no other attribute."""
        is_placed = spans.start < spans.end
        row = arrow.from_numpy(is_placed.cumsum() - 1, valid=is_placed)
        placed = self.span_columns(corpus, spans.where(is_placed))
        return {name: column.take(row) for name, column in placed.items()} | {
            "label": arrow.categories(spans.label, spans.labels),
            "text": corpus.span_texts(spans),
        }

    def token_columns(self, corpus: Corpus, spans: Spans, is_training: bool = False) -> Columns:
        columns = self.exposure.token_columns(corpus, spans, is_training) if self.exposure else {}
        return columns | (self.shape.token_columns(corpus) if self.shape else {})
