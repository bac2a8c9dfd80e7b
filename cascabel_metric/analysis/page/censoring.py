"""Users' own dimensions may be made of the text, so a page without text hides them too."""

from collections.abc import Iterator

from cascabel_metric.analysis.textless import HIDDEN
from cascabel_metric.attributes.names import DIMENSIONS
from cascabel_metric.report.data import Data


def hide_own_dimensions(browsed: Data, report: Data, textless: Data) -> None:
    """Drops their values, and names their buckets as `textless` does, so that links still work."""
    aliases = {
        (row["dimension"], row["bucket"]): hidden["bucket"]
        for row, hidden in zip(_bucket_rows(report), _bucket_rows(textless), strict=True)
    }
    for spans in (browsed["texts"][0]["gold"], *(run["predicted"] for run in browsed["runs"])):
        for each in spans.get("attributes", ()):
            if (name := each["name"]) not in DIMENSIONS:
                buckets = [aliases.get((name, bucket), HIDDEN) for bucket in each["buckets"]]
                each.update(buckets=buckets, value=None)


def _bucket_rows(report: Data) -> Iterator[Data]:
    for each in report.get("systems", [report]):
        yield from each["dimensions"]
        yield from each.get("scores_by_dimension", {}).get("predicted", ())
