"""A slice in words, with the names that the tables give its label and buckets."""

from collections.abc import Mapping
from typing import Any


def slice_name(weak_slice: Mapping[str, Any]) -> str:
    """
    >>> conditions = [{"dimension": "length", "bucket": "2"}]
    >>> slice_name({"side": "predicted", "label": "PER", "conditions": conditions})
    'predicted PER spans with length = 2'
    """
    kind = [weak_slice["side"] == "predicted" and "predicted", weak_slice["label"], "spans"]
    conditions = " and ".join(map(condition_name, weak_slice["conditions"]))
    return " ".join(filter(None, [*kind, conditions and f"with {conditions}"]))


def condition_name(condition: Mapping[str, str]) -> str:
    is_bound = condition["bucket"].startswith(("< ", "≥ "))
    return f"{condition['dimension']} {'' if is_bound else '= '}{condition['bucket']}"
