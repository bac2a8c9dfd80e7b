"""The units that are resampled, where sentences come in groups such as documents."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from cascabel_metric.analysis.inputs.groups import read_groups
from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Ints
from cascabel_metric.core.errors import InputError, listed, shown


def read_units(
    resample_by: Any, groups: Mapping[str, pa.Array], sentences: int, name: str
) -> tuple[str, Ints] | None:
    """The grouping's name and each sentence's unit, from that name or a value for each sentence."""
    if resample_by is None:
        return None
    if not isinstance(resample_by, str):
        given = resample_by if isinstance(resample_by, Mapping) else {"group": resample_by}
        groups = read_groups(given, sentences, name)
        if len(groups) != 1:
            raise InputError(f"resample_by has {len(groups)} groupings. Give one.")
        (resample_by,) = groups
    if resample_by not in groups:
        known = f"the groupings are {listed(groups)}" if groups else "there is no such grouping"
        raise InputError(
            f"resample_by is {shown(resample_by)}, but {known}. Name one of group_by, or give a "
            "value for each sentence."
        )
    group = arrow.filled(groups[resample_by].dictionary_encode().indices, -1)
    # A sentence without a value is a unit of its own.
    distinct, unit = np.unique(
        np.where(group < 0, -1 - np.arange(sentences), group), return_inverse=True
    )
    if len(distinct) == 1 < sentences:
        raise InputError(
            f"Every sentence has the same {shown(resample_by)}, so every resample would be alike. "
            "Leave out resample_by to resample sentences."
        )
    return resample_by, unit
