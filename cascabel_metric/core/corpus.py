"""The words of a corpus, as one flat Arrow array."""

from dataclasses import dataclass

import pyarrow as pa

from cascabel_metric.core import arrow
from cascabel_metric.core.annotations import Annotation
from cascabel_metric.core.arrays import Bools, Ints, count_before, offsets_of, ranges
from cascabel_metric.core.intervals import Intervals


@dataclass(frozen=True, eq=False)
class Corpus:
    tokens: pa.Array
    """Of type `large_string`."""
    offsets: Ints
    """The first token of each sentence, and then the number of tokens."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def keeping(self, keep: Bools) -> "Corpus":
        return Corpus(self.tokens.filter(arrow.from_numpy(keep)), count_before(keep, self.offsets))

    def texts(self, bounds: Intervals) -> pa.Array:
        """The words of each stretch of tokens, joined by spaces."""
        lengths = bounds.end - bounds.start
        words = arrow.take(self.tokens, ranges(bounds.start, lengths))
        return arrow.joined(words, offsets_of(lengths))

    def sentences(self, examples: Ints) -> pa.Array:
        return self.texts(Intervals(self.offsets[examples], self.offsets[examples + 1]))


@dataclass(frozen=True, eq=False)
class Labelled:
    """What a reader gives: labels, the words that they are for, and remarks on the reading."""

    annotation: Annotation
    corpus: Corpus | None = None
    remarks: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.annotation.origin.name
