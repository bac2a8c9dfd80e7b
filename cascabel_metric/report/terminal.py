"""The parts that text reports are set in."""

from collections.abc import Iterable, Sequence, Sized
from io import StringIO

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cascabel_metric.report.wording import inert, percent

_LONGEST_NAME = 28
_EIGHTHS = " ▏▎▍▌▋▊▉"


def plain(text: str, style: str = "") -> Text:
    """Text that Rich takes as it is, never as markup."""
    return Text(inert(text), style)


def between(low: float | None = None, high: float | None = None) -> Text:
    """An interval, or nothing."""
    return Text("" if low is None else f"{percent(low, 1)}–{percent(high, 1)}", "dim")


def bar(share: float, style: str, width: int = 12) -> Text:
    whole, eighths = divmod(max(round(8 * width * share), share > 0), 8)
    return Text(("█" * whole + _EIGHTHS[eighths]).rstrip(), style)


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Table:
    """A heading that ends in `>` is set to the right, over numbers. Blank columns go."""
    grid = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        header_style="",
        border_style="dim",
    )
    cells = [[cell if isinstance(cell, Text) else plain(cell) for cell in row] for row in rows]
    filled = {index for row in cells for index, cell in enumerate(row) if cell}
    shown = [i for i, heading in enumerate(headings) if i in filled or heading.rstrip(">")]
    for heading in map(headings.__getitem__, shown):
        is_number = heading.endswith(">")
        grid.add_column(
            plain(heading.removesuffix(">"), "dim"),
            justify="right" if is_number else "left",
            no_wrap=is_number,
            overflow="fold",
        )
    if shown[:1] == [0]:  # short of room, any other column should wrap before the rows' names
        grid.columns[0].no_wrap |= all(row[0].cell_len <= _LONGEST_NAME for row in cells)
    for row in cells:
        grid.add_row(*(row[index] for index in shown if index < len(row)))
    return grid


def aligned(rows: Iterable[Sequence[str | Text]], right: int | None = None) -> Table:
    """Columns without headings or rules."""
    grid = Table.grid(padding=(0, 2))
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    for index, column in enumerate(grid.columns):
        column.overflow = "fold"
        column.justify = "right" if index == right else "left"
    return grid


def section(title: str, *body: RenderableType) -> Group:
    return Group("", plain(title, "bold"), Padding(Group(*body), (0, 0, 0, 2)))


def and_more(found: Sized, shown: int, indent: str = "") -> list[Text]:
    """A line on what a list leaves out, if anything."""
    return [plain(f"{indent}and {len(found) - shown:,} more", "dim")] * (len(found) > shown)


def rendered(parts: Iterable[RenderableType], width: int = 100, colour: bool = False) -> str:
    output = StringIO()
    console = Console(
        file=output,
        width=width,
        color_system="standard" if colour else None,
        force_jupyter=False,
        legacy_windows=False,
    )
    console.print(Group(*parts))
    return "".join(line.rstrip() + "\n" for line in output.getvalue().splitlines())
