"""Users' own dimensions: functions of a span."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, TypeAlias
from uuid import uuid4

import numpy as np
import pyarrow as pa

from cascabel_metric.core.arrays import row_of
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.spans import Spans

ARROW_TYPES = {"bool": pa.bool_(), "int": pa.int64(), "float": pa.float64(), "str": pa.string()}
_PYTHON_TYPES: dict[str, Any] = {
    "bool": bool | np.bool_,
    "int": Integral,
    "float": Real,
    "str": str,
}
_SAMPLED_SPANS = 2000


@dataclass(frozen=True)
class SpanInSentence:
    """What a dimension's function is given. Offsets count the tokens of `sentence`."""

    start: int
    end: int
    label: str
    sentence: tuple[str, ...]
    written: str | None = None
    """Its characters, where the input was raw text."""

    @property
    def tokens(self) -> tuple[str, ...]:
        return self.sentence[self.start : self.end]

    @property
    def text(self) -> str:
        return " ".join(self.tokens) if self.written is None else self.written


Function: TypeAlias = Callable[[SpanInSentence], Any]


@dataclass(frozen=True)
class Dimension:
    name: str
    function: Function
    kind: str
    """One of `ARROW_TYPES`. It is fixed beforehand, since every batch must have the same."""
    nonce: str = field(default_factory=lambda: uuid4().hex)
    """`datasets` hashes an imported function by its name, so its cache would survive an edit."""

    @classmethod
    def of(cls, name: str, function: Function, sample: Sequence[SpanInSentence]) -> "Dimension":
        """The kind is the function's return annotation, or else what it gives for the sample."""
        declared = inspect.get_annotations(function).get("return")
        kind = str(getattr(declared, "__name__", declared)).removesuffix(" | None")
        if kind not in ARROW_TYPES:
            values = [value for value in map(function, sample) if value is not None]
            fits = (k for k, t in _PYTHON_TYPES.items() if all(isinstance(v, t) for v in values))
            kind = next(fits, "str") if values else "str"
        return cls(name, function, kind)

    def column(self, spans: Sequence[SpanInSentence]) -> pa.Array:
        values = list(map(self.function, spans))
        for span, value in zip(spans, values, strict=True):
            if value is not None and not isinstance(value, _PYTHON_TYPES[self.kind]):
                raise InputError(
                    f"The dimension {shown(self.name)} gives {shown(value)} for "
                    f"{shown(span.text)}, which is no {self.kind}. Return None or always one of "
                    "bool, int, float and str, and name it in the function's return annotation."
                )
        convert = {"bool": bool, "int": int, "float": float, "str": str}[self.kind]
        plain = [None if value is None else convert(value) for value in values]
        return pa.array(plain, ARROW_TYPES[self.kind], from_pandas=True)  # NaN becomes null


def dimensions_of(functions: Any, corpus: Corpus, spans: Spans) -> tuple[Dimension, ...]:
    if not functions:
        return ()
    if not isinstance(functions, Mapping) or not all(
        isinstance(name, str) and callable(function) for name, function in functions.items()
    ):
        raise InputError(
            "dimensions must map names to functions of a span, as in "
            f"{{'hyphenated': lambda span: '-' in span.text}}, not {shown(functions)}."
        )
    spread = np.arange(0, len(spans), len(spans) // _SAMPLED_SPANS + 1)
    sample = in_sentences(corpus, spans.take(spread))
    return tuple(Dimension.of(name, function, sample) for name, function in functions.items())


def in_sentences(corpus: Corpus, spans: Spans) -> list[SpanInSentence]:
    examples = row_of(spans.start, corpus.offsets)
    distinct, index = np.unique(examples, return_inverse=True)
    sentences = list(map(tuple, corpus.rows().take(distinct).to_pylist()))
    first = corpus.offsets[examples]
    columns = (spans.start - first, spans.end - first, spans.label, index)
    is_raw = spans.characters is not None or corpus.token_characters is not None
    texts = corpus.span_texts(spans).to_pylist() if is_raw else [None] * len(spans)
    rows = zip(*(column.tolist() for column in columns), texts, strict=True)
    return [
        SpanInSentence(start, end, spans.labels[label], sentences[sentence], text)
        for start, end, label, sentence, text in rows
    ]
