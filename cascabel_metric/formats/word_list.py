"""Lexicons and gazetteers: an entry a line."""

import csv
import re
from collections.abc import Iterable
from os import PathLike
from typing import Any

from cascabel_metric.core.errors import InputError, listed, shown
from cascabel_metric.formats.text import read_text, refuse_long_lines

# A comma before a space belongs to its entry, as in 'Paris, Texas'.
_DELIMITERS = {"\t": r"\t", ";": ";", ",": r",(?! )", "|": r"\|"}
_NUMBER = re.compile(r"[\d.,eE+-]*\d|")
_NEARLY_ALL = 0.9


def read_word_list(entries: Any, name: str, encoding: str = "utf-8") -> list[str]:
    """From a path, or from any collection of strings. `name` is lexicon or gazetteer."""
    if isinstance(entries, str | PathLike):
        text = read_text(entries, encoding)
        refuse_long_lines(text, str(entries))
        lines = [line for line in text.split("\n") if line.strip()]
        name, entries = str(entries), _entries(lines, str(entries), name == "lexicon")
    if not isinstance(entries, Iterable):
        raise InputError(f"{name} is {shown(entries)}, but must be a path or a list of strings.")
    entries = list(entries)
    for index, entry in enumerate(entries):
        if not isinstance(entry, str):
            raise InputError(f"{name}[{index}] is {shown(entry)}, but an entry is one string.")
    return [entry for entry in entries if entry.strip()]


def _entries(lines: list[str], name: str, are_words: bool) -> list[str]:
    """The lines or, in a table such as a frequency list, its one column of text."""
    if not lines:
        raise InputError(f"{name} is empty. Give an entry on each line.")
    delimiters = _DELIMITERS | ({" ": r"\S +\d"} if are_words else {})
    for delimiter, pattern in delimiters.items():
        if sum(map(bool, map(re.compile(pattern).search, lines))) >= _NEARLY_ALL * len(lines):
            return _text_column(lines, delimiter, name)
    return [_unquoted(line.strip()) for line in lines]


def _text_column(lines: list[str], delimiter: str, name: str) -> list[str]:
    # Line by line, so that a stray quotation mark cannot swallow the entries after it.
    try:
        rows = [next(csv.reader([line], delimiter=delimiter)) for line in lines]
    except csv.Error as error:
        raise InputError(f"{name} cannot be read as a table: {error}.") from None
    texts = [[cell for cell in row if not _NUMBER.fullmatch(cell.strip())] for row in rows]
    crowded = [row for row in texts[1:] or texts if len(row) > 1]
    if len(crowded) > (1 - _NEARLY_ALL) * len(rows):
        raise InputError(
            f"{name} has several columns of text, as in {listed(crowded[0])}. Keep only the "
            "entries, one a line."
        )
    return [delimiter.join(row) for row in texts]


def _unquoted(line: str) -> str:
    is_quoted = len(line) > 2 and line[0] == line[-1] == '"'
    return line[1:-1].replace('""', '"') if is_quoted else line
