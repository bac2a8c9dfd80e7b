"""brat's standoff format: a text in NAME.txt, and its spans in NAME.ann."""

import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from cascabel_metric.core.errors import InputError, counted, shown
from cascabel_metric.formats.readers.records import Records
from cascabel_metric.formats.text import decoded, read_bytes, read_text, refuse_long_lines

_SPAN = re.compile(r"(T\S*)\s+(\S+) +(\d{1,10}) +(\d{1,10})((?:;\d{1,10} \d{1,10})*)(?:\s(.*))?")
_NOT_A_SPAN = re.compile(r"([REAMN]\d\S*|[#*]\S*)\s")
_NOT_A_DOCUMENT = frozenset({"readme", "license", "licence"})


def looks_like_brat(text: str) -> bool:
    return bool(re.match(r"\s*T\d+\t\S+ \d+ \d+[;\t]", text))


def has_annotations(folder: Path) -> bool:
    return any(folder.rglob("*.ann"))


def read_brat_folder(folder: Path, encoding: str) -> Records:
    """A document's id is its path in the folder, without the extension."""
    texts = (path for path in folder.rglob("*.txt") if path.stem.lower() not in _NOT_A_DOCUMENT)
    found = {
        path.relative_to(folder).with_suffix("").as_posix(): path.with_suffix(".ann")
        for path in (*texts, *folder.rglob("*.ann"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    }
    ids = sorted(found)
    paths = [found[id_] for id_ in ids]
    lines = {path: read_text(path, encoding) if path.exists() else "" for path in paths}
    remarks = []
    if bare := sum(not path.exists() for path in paths):
        remarks.append(f"{folder}: {counted(bare, 'text')} without an .ann file, so without spans.")
    return _records(str(folder), lines, encoding, {"id": ids}, remarks)


def parse_brat(annotations: str, path: Path, encoding: str) -> Records:
    return _records(str(path), {path: annotations}, encoding, {}, [])


def _records(
    name: str,
    files: Mapping[Path, str],
    encoding: str,
    columns: dict[str, list[Any]],
    remarks: list[str],
) -> Records:
    paths = list(files)
    texts = [_text_beside(path, encoding) for path in paths]
    spans, others = [], 0
    for path, text in zip(paths, texts, strict=True):
        refuse_long_lines(files[path], str(path))
        lines = [(n, line) for n, line in enumerate(files[path].split("\n"), 1) if line.strip()]
        spans.append([span for n, line in lines if (span := _span(line, text, path, n))])
        others += len(lines) - len(spans[-1])
    if others:
        remarks.append(f"{name}: {counted(others, 'line')} of relations, events or notes skipped.")
    if None in texts and any(texts):
        raise InputError(f"{paths[texts.index(None)]} has no .txt file beside it. Add its text.")
    if None not in texts:
        columns["text"] = list(map(_as_annotated, texts, spans))
    columns["spans"] = spans
    return Records(
        name,
        columns,
        columns.__getitem__,
        list(map(str, paths)),
        tuple(remarks),
        unit="characters",
    )


def _text_beside(annotations: Path, encoding: str) -> str | None:
    path = annotations.with_suffix(".txt")
    if path == annotations or not path.is_file():
        return None
    return decoded(read_bytes(path), str(path), encoding, newline="")


def _as_annotated(text: Any, spans: list[dict[str, Any]]) -> Any:
    """brat counts a carriage return and a BOM, but either may have been added since."""
    for version in (text, "\ufeff" + text, text.replace("\r\n", "\n")):
        if all(version[s["start"] : s["end"]] == s["text"] for s in spans if s["text"]):
            return version
    return text


def _span(line: str, text: str | None, path: Path, number: int) -> dict[str, Any] | None:
    if not (found := _SPAN.fullmatch(line)):
        if _NOT_A_SPAN.match(line):
            return None
        raise InputError(
            f"{path}, line {number}: {shown(line)} is not a brat annotation. A span is written "
            "'T1<tab>LABEL START END<tab>TEXT'."
        )
    id_, label, start, end, more, quoted = found.groups()
    if more:
        # brat cuts a span at each line break, which does not make it discontinuous.
        ends = [int(offset) for offset in re.split("[; ]", end + more)]
        gaps = [(text or "")[left:right] for left, right in pairwise(ends)][::2]
        if not all(gap.isspace() and "\n" in gap for gap in gaps):
            raise InputError(
                f"{path}, line {number}: {id_} ({shown(quoted)}) is discontinuous, and only "
                "unbroken spans can be scored. Make it one span or several, or remove it."
            )
        end, quoted = ends[-1], None
    return {"start": int(start), "end": int(end), "label": label, "text": quoted}
