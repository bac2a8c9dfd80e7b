"""What a user may say about how files are read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias

from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.options import Options
from cascabel_metric.core.spans import Unit

Column: TypeAlias = int | str | Sequence[int | str] | None
"""A number from 1, or from -1 at the right; a heading or a field; or several, as layers."""


@dataclass(frozen=True)
class FileOptions:
    encoding: str = "utf-8"
    word_column: Column = None
    tag_column: Column = None
    prediction_column: Column = None
    span_group: str | None = None
    """Of spaCy's documents, or 'ents'."""
    offsets: Unit | None = None
    """What spans' offsets count, where the format leaves it open."""
    inclusive_ends: bool = False
    split: str | None = None
    """Of a folder or a Hub dataset that has several."""
    tags: Options = field(default_factory=Options)
    """For layers of tags, which are decoded as they are read."""

    def __post_init__(self) -> None:
        if self.offsets not in (None, "tokens", "characters"):
            raise InputError(f"offsets is {shown(self.offsets)}, but must be tokens or characters.")

    @classmethod
    def taken_from(cls, given: dict[str, Any]) -> "FileOptions":
        """Removes its own keywords from a user's. Those of `score` stay there."""
        own = {each.name for each in fields(cls)} - {"tags"}
        chosen = {name: given.pop(name) for name in own & given.keys()}
        tags = Options.parse({each.name: given.get(each.name) for each in fields(Options)})
        return cls(**{name: v for name, v in chosen.items() if v is not None}, tags=tags)
