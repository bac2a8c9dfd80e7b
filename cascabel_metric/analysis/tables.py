"""Plain lists and dicts of records that also turn into DataFrames."""

from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pandas import DataFrame

Record = TypeVar("Record")


class Table(list[Record]):
    """A list of records."""

    def __init__(self, record_type: type[Record], records: Any = ()) -> None:
        super().__init__(records)
        self._record_type: Any = record_type

    def to_pandas(self) -> "DataFrame":
        return _frame(self._record_type, self)


class KeyedTable(dict[str, Record]):
    """A dict of records."""

    def __init__(self, key: str, record_type: type[Record], records: Any = ()) -> None:
        super().__init__(records)
        self._key = key
        self._record_type: Any = record_type

    def to_pandas(self) -> "DataFrame":
        return _frame(self._record_type, self.values()).set_axis(list(self)).rename_axis(self._key)


def _frame(record_type: Any, records: Any) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(map(asdict, records), columns=[field.name for field in fields(record_type)])
