"""Groups of sentences, such as genres or languages."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from cascabel_metric.core import arrow
from cascabel_metric.core.errors import InputError, counted, listed, shown
from cascabel_metric.formats.dataset import stored_column
from cascabel_metric.formats.memory import is_collection
from cascabel_metric.formats.readers.opening import LabelledFile
from cascabel_metric.formats.sentences import require_column


def groups_in(dataset: Any, group_by: Any, name: str) -> Any:
    """The columns that `group_by` names, with a `ClassLabel`'s names for its ids."""
    if group_by is None or isinstance(group_by, Mapping):
        return group_by
    groups = {}
    for column in [group_by] if isinstance(group_by, str) else group_by:
        require_column(dataset.column_names, name, column, "group_by")
        values = stored_column(dataset, column).combine_chunks()
        if names := getattr(dataset.features[column], "names", None):
            values = arrow.categories(arrow.filled(values, -1), names)
        groups[column] = values
    return groups


def groups_in_file(file: LabelledFile, name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """`group_by` with values in place of the names of fields, and one that `resample_by` names."""
    group_by, resample_by = options.get("group_by"), options.get("resample_by")
    given = dict(group_by) if isinstance(group_by, Mapping) else {}
    named = [group_by] if isinstance(group_by, str) else list(group_by or ())
    if isinstance(resample_by, str) and resample_by not in named:
        named.append(resample_by)
    if not (named := [key for key in named if key not in given]):
        return {}
    fields = file.fields()
    for key in named:
        if key not in fields:
            others = f"It has {listed(fields, 12)}" if fields else "It has none"
            raise InputError(f"{name} has no field or column {shown(key)} to group by. {others}.")
    return {"group_by": given | {key: fields[key] for key in named}}


def read_groups(group_by: Any, sentences: int, name: str) -> dict[str, pa.Array]:
    if group_by is None:
        return {}
    if not isinstance(group_by, Mapping):
        raise InputError(
            f"group_by is {shown(group_by)}, but only a Dataset or a file has columns to name. "
            "Give a value for each sentence, as in group_by={'genre': ['news', 'web']}."
        )
    groups = {str(key): _values(values, str(key)) for key, values in group_by.items()}
    for key, values in groups.items():
        if len(values) != sentences:
            raise InputError(
                f"The grouping {shown(key)} has {counted(len(values), 'value')}, but {name} has "
                f"{counted(sentences, 'sentence')}. Give one for each."
            )
    return groups


def _values(values: Any, key: str) -> pa.Array:
    problem = InputError(
        f"The grouping {shown(key)} is {shown(values)}, but must have one string, number or "
        "boolean for each sentence, all of one type."
    )
    if not is_collection(values):
        raise problem
    try:
        array = values if isinstance(values, pa.Array) else pa.array(list(values), from_pandas=True)
    except pa.ArrowException:
        raise problem from None
    if pa.types.is_nested(array.type):
        raise problem
    is_plain = not (pa.types.is_temporal(array.type) or pa.types.is_null(array.type))
    return array if is_plain else array.cast(pa.string())
