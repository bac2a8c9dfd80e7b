"""Into Arrow by way of buffers.

`pa.array`, and any compute function that is handed a Python or NumPy value, imports pandas,
which takes longer than scoring a million tokens.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cascabel_metric.core.arrays import Bools, Ints, offsets_of


def from_numpy(values: NDArray[Any], valid: Bools | None = None) -> pa.Array:
    """Numbers or booleans as an Arrow array, which is null where they are not `valid`."""
    buffers = [None if valid is None else _buffer(valid), _buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _buffer(values: NDArray[Any]) -> pa.Buffer:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    return pa.py_buffer(np.ascontiguousarray(data))


def categories(index: Ints, names: Sequence[str]) -> pa.Array:
    """`names[index]` as a dictionary array, which is null where the index is negative."""
    indices = from_numpy(index.astype(np.int32), valid=index >= 0)
    return pa.DictionaryArray.from_arrays(indices, from_strings(names), safe=False)


def index_in(values: pa.Array, distinct: pa.Array) -> Ints:
    """Where each value stands among the distinct ones, or -1."""
    return filled(pc.index_in(values, distinct), -1).astype(np.int64)


def filled(values: pa.Array, filler: float) -> NDArray[Any]:
    """Numbers as a NumPy array, with `filler` for null."""
    return to_numpy(pc.coalesce(values, from_numpy(np.array([filler])).cast(values.type)[0]))


def distinct(values: pa.Array) -> tuple[pa.Array, Ints]:
    """The distinct values in order of appearance, and each value's index among them."""
    encoded = values.dictionary_encode()
    return encoded.dictionary, to_numpy(encoded.indices).astype(np.int64)


def from_strings(strings: Sequence[str]) -> pa.Array:
    text = "".join(strings)
    sizes = map(len, strings if text.isascii() else map(str.encode, strings))
    offsets = offsets_of(np.fromiter(sizes, np.int64, len(strings)))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text.encode())]
    return pa.Array.from_buffers(pa.large_string(), len(strings), buffers)


def first_invalid(values: Sequence[Any]) -> int:
    """The value that `from_strings` failed on: no string, or one with half a surrogate pair."""
    return next(
        index
        for index, value in enumerate(values)
        if not isinstance(value, str) or value.encode(errors="ignore").decode() != value
    )


def lengths(strings: pa.Array) -> Ints:
    """In characters."""
    return to_numpy(pc.utf8_length(strings))


def to_numpy(values: pa.Array) -> NDArray[Any]:
    """Numbers or booleans without nulls as a NumPy array."""
    if pa.types.is_boolean(values.type):
        return np.from_dlpack(values.cast(pa.uint8())).view(bool)
    return np.from_dlpack(values)


def take(values: pa.Array, indices: Ints) -> pa.Array:
    return values.take(from_numpy(indices))


def is_letter(strings: pa.Array, letter: str) -> Bools:
    """Whether each string is one given ASCII letter, in half the time of `pc.equal`."""
    _, offset_buffer, data = strings.buffers()
    if not data:
        return np.zeros(len(strings), bool)
    offset_type = np.int64 if pa.types.is_large_string(strings.type) else np.int32
    offsets: Ints = np.frombuffer(offset_buffer, offset_type, len(strings) + strings.offset + 1)
    starts, ends = offsets[strings.offset : -1], offsets[strings.offset + 1 :]
    first_bytes = np.frombuffer(data, np.uint8).take(starts, mode="clip")
    found: Bools = (ends - starts == 1) & (first_bytes == ord(letter))
    return found


def in_rows(values: pa.Array, offsets: Ints) -> pa.Array:
    """Flat values as a list column."""
    return pa.LargeListArray.from_arrays(from_numpy(offsets.astype(np.int64, copy=False)), values)


def joined(words: pa.Array, offsets: Ints, separator: str) -> pa.Array:
    """Each row's words as one string."""
    return pc.binary_join(in_rows(words, offsets), from_strings([separator])[0])


def code_points(strings: pa.Array) -> tuple[Ints, Ints]:
    """The characters of all the strings, and the offsets of each string's."""
    text = joined(strings, np.array([0, len(strings)]), "")[0].as_py()
    return np.frombuffer(text.encode("utf-32-le"), "<i4"), offsets_of(lengths(strings))


def flattened(rows: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """A list column without null rows as flat values and offsets."""
    if isinstance(rows, pa.ChunkedArray):
        rows = rows.chunk(0) if rows.num_chunks == 1 else rows.combine_chunks()
    return rows.flatten(), offsets_of(to_numpy(pc.list_value_length(rows)))


def from_code_points(characters: Ints, offsets: Ints) -> pa.Array:
    """The inverse of `code_points`."""
    data = str(np.ascontiguousarray(characters, "<i4").data, "utf-32-le").encode()
    wide = np.flatnonzero(characters >= 0x80)
    extra_bytes = offsets_of(np.digitize(characters[wide], [0x80, 0x800, 0x10000]))
    buffers = [None, _buffer(offsets + extra_bytes[wide.searchsorted(offsets)]), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)
