"""Finds the examples in JSON, however a tool has wrapped them, and gives each as a flat dict."""

from collections.abc import Callable, Collection
from itertools import chain
from typing import Any

from cascabel_metric.core.errors import InputError, counted, shown
from cascabel_metric.core.styles import is_recognisable
from cascabel_metric.formats.readers.field_names import KNOWN, TEXTS, WORDS
from cascabel_metric.formats.readers.json_values import parse_json
from cascabel_metric.formats.readers.records import Records

_WRAPPERS = ("data", "examples", "documents", "sentences", "rows", "records", "tasks", "items")
_SPLITS = frozenset({"train", "training", "dev", "validation", "valid", "test"})
_OFFSET_KEYS = frozenset({"start", "start_offset", "token_start", "entity_group"})
_PASSED_OVER = ("reject", "ignore")


def parse_examples(text: str, name: str, choose: Callable[[Collection[str]], str]) -> Records:
    """`choose` picks a split, should the file hold several."""
    values, lines = parse_json(text, name)
    if is_whole := len(values) == 1:
        (value,) = values
        if isinstance(value, dict) and value and value.keys() <= _SPLITS:
            value = value[choose(value)]
        values = _unwrapped(value)
    if not values:
        raise InputError(f"{name} has no examples.")

    def place(index: int) -> str:
        return f"{name}[{index}]" if is_whole else f"{name}, line {lines[index]}"

    if set(map(type, values)) != {dict}:
        values = [_as_dict(value, place(index)) for index, value in enumerate(values)]
    remarks = []
    if any(isinstance(values[0].get(key), dict) for key in ("data", "row")):
        remarks += _on_annotators(values, name)
        values = list(map(_flat_task, values))
    places: Any = None if is_whole else lines
    keys = dict.fromkeys(chain.from_iterable(values))
    if "answer" in keys:  # Prodigy's
        kept = [i for i, value in enumerate(values) if value.get("answer") not in _PASSED_OVER]
        if skipped := len(values) - len(kept):
            remarks.append(f"{name}: {counted(skipped, 'rejected or ignored example')} skipped.")
            values, places = [values[index] for index in kept], list(map(place, kept))
    return Records(name, keys, lambda key: [v.get(key) for v in values], places, tuple(remarks))


def _unwrapped(value: Any) -> list[Any]:
    """The examples in a file's only value."""
    if isinstance(value, list):
        return [value] if _is_one_example(value) else value
    if not isinstance(value, dict) or any(isinstance(value.get(key), str) for key in TEXTS):
        return [value]
    # pandas writes each column as a dict by row number.
    if value.keys() & KNOWN and all(isinstance(v, dict) and "0" in v for v in value.values()):
        return [{k: v.get(row) for k, v in value.items()} for row in next(iter(value.values()))]
    if _is_columnar(value):
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    if value.keys() & WORDS:
        return [value]
    for key in (*_WRAPPERS, "annotations", "predictions"):
        if isinstance(inner := value.get(key), list) and inner and not _is_one_example(inner):
            return [value] if isinstance(value.get("data"), dict) else inner
    if not value.keys() & KNOWN and all(isinstance(v, dict | list) for v in value.values()):
        return [{"id": key, **_as_dict(inner, key)} for key, inner in value.items()]
    return [value]


def _is_columnar(value: dict[str, Any]) -> bool:
    """Whether each key has a list, with an entry for each example."""
    if not all(isinstance(column, list) and column for column in value.values()):
        return False
    words = [value[key][0] for key in value.keys() & WORDS]
    has_rows = all(isinstance(first, list) for first in words) and any(
        isinstance(value[key][0], list) for key in value.keys() & KNOWN
    )
    is_even = len(set(map(len, value.values()))) == 1
    return is_even and has_rows and len(value) > 1


def _is_one_example(value: list[Any]) -> bool:
    """Whether a list is one line of JSON Lines, such as a sentence's tags or spans."""
    first = value[0] if value else []
    if isinstance(first, dict):
        has_list = any(isinstance(inner, list) for inner in first.values())
        return bool(first.keys() & _OFFSET_KEYS) and not has_list
    return not isinstance(first, list)


def _as_dict(value: Any, place: str) -> dict[str, Any]:
    match value:
        case dict():
            return value
        case [str() as text, dict() as rest]:  # spaCy's training data
            return {"text": text, **rest}
        case [str() as text, list() as spans]:
            return {"text": text, "spans": spans}
        case [[str(), *_] as tokens, [*tags]] if len(tokens) != 2 or _are_tags(tags):
            return {"tokens": tokens, "tags": tags}
        case [[str(), str()], *_] if all(isinstance(p, list) and len(p) == 2 for p in value):
            return {"tokens": [word for word, _ in value], "tags": [tag for _, tag in value]}
        case list():
            return {"labels": value}
    raise InputError(
        f"{place} is {shown(value)}, but an example is an object such as "
        '{"tokens": [...], "ner_tags": [...]} or {"text": "...", "spans": [...]}.'
    )


def _are_tags(values: list[Any]) -> bool:
    """Tells [['Ada', 'spoke'], ['B-PER', 'O']] from [['Ada', 'B-PER'], ['spoke', 'O']]."""
    return all(not isinstance(value, str) or is_recognisable(value) for value in values)


def _flat_task(task: dict[str, Any]) -> dict[str, Any]:
    """Label Studio keeps the text under `data`, and the spans in each annotation's `result`."""
    data = task.get("data", task.get("row"))
    if not isinstance(data, dict):
        return task
    flat = data | {key: value for key, value in task.items() if key not in ("data", "row")}
    texts = [value for value in data.values() if isinstance(value, str)]
    if len(texts) == 1 and not data.keys() & TEXTS:
        flat["text"] = texts[0]
    if "completions" in flat:
        flat["annotations"] = flat.pop("completions")
    if all(type(each) is int for each in _as_list(flat.get("predictions"))):
        flat["predictions"] = None  # an export may have only their ids
    for key in ("annotations", "predictions"):
        if (attempts := _attempts(flat.get(key))) is not None:
            flat[key] = _regions(attempts[0]["result"]) if attempts else None
    return flat


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _attempts(value: Any) -> list[dict[str, Any]] | None:
    """Those that were not cancelled, with any ground truth first. None for other tools' lists."""
    if not isinstance(value, list) or not all(
        isinstance(each, dict) and isinstance(each.get("result"), list) for each in value
    ):
        return None
    kept = (each for each in value if not each.get("was_cancelled"))
    return sorted(kept, key=lambda each: not each.get("ground_truth"))


def _regions(result: list[Any]) -> list[Any]:
    """Relations, choices and notes are not spans."""
    return [
        {"score": each.get("score")} | each["value"]
        for each in result
        if isinstance(each, dict)
        and isinstance(each.get("value"), dict)
        and "start" in each["value"]
        and str(each.get("type", "labels")).endswith("labels")
    ]


def _on_annotators(tasks: list[dict[str, Any]], name: str) -> list[str]:
    return [
        f"{name}: {counted(several, 'task')} with several {key}. The first was read, or the one "
        "marked as ground truth."
        for key in ("annotations", "completions", "predictions")
        if (several := sum(len(_attempts(task.get(key)) or ()) > 1 for task in tasks))
    ]
