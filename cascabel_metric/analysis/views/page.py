"""The HTML report, as a file and in a notebook."""

from typing import Any

from cascabel_metric.formats.text import AnyPath, write_file


class PageViews:
    """For `Cascabel`, `Comparison` and `StressTest`."""

    def to_html(self: Any, path: AnyPath | None = None, *, text: bool = True) -> str:
        """One page that needs nothing else. With `text=False`, words are blanks in it."""
        from cascabel_metric.analysis.page.data import as_html

        page = as_html(self, text=text)
        if path is not None:
            write_file(path, page.encode())
        return page

    def _repr_html_(self) -> str:
        from cascabel_metric.report.html.document import framed

        return framed(self.to_html())
