"""What the headings of a table say its columns hold."""

import re
from collections.abc import Sequence

from cascabel_metric.core.styles import is_recognisable

ROWS_ABOVE_A_HEADER = 10
_ID = r"[ _-]*(#|id|idx|index|no\.?|num|number)?"
_HEADINGS = {
    role: re.compile(pattern, re.IGNORECASE)
    for role, pattern in {
        "words": r"(word|token|form|text)s?",
        "tags": r".*(tag|label|(?<![a-z])ner|entit|bio|iob|outer|inner).*|ne([-_].*)?|y",
        "gold": r".*(gold|true|truth|reference|expected|actual).*|ref",
        "predicted": r".*(pred|guess|hypothesis|system|output).*|hyp|sys",
        "inner": r".*(inner|nested|embedded).*",
        "sentence": f"sent(ence)?{_ID}",
        "document": f"(doc(ument)?|file){_ID}",
        "id": "id",
    }.items()
}


def is_header(cells: Sequence[str]) -> bool:
    return bool(
        (columns_headed(cells, "words") or columns_headed(cells, "sentence"))
        and tag_headings(cells)
        and not any(map(is_recognisable, cells))
    )


def columns_headed(header: Sequence[str], role: str) -> list[int]:
    return [index for index, cell in enumerate(header) if _HEADINGS[role].fullmatch(cell)]


def tag_headings(header: Sequence[str]) -> list[int]:
    roles = ("tags", "gold", "predicted")
    return sorted({index for role in roles for index in columns_headed(header, role)})
