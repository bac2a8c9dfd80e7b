"""What is taken for what."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from cascabel_metric.analysis.confusion.matrix import Confusion, Level, confusions
from cascabel_metric.analysis.confusion.one_vs_rest import OneVsRest
from cascabel_metric.analysis.confusion.recurring import recurring_mistakes
from cascabel_metric.analysis.tables import Rows
from cascabel_metric.analysis.views.base import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class ConfusionViews(View):
    def confusion(self, level: Level = "span") -> Confusion:
        """The matrix of spans' labels, of tokens' BIO tags (`tag`) or of their labels (`label`)."""
        return confusions(self._study, [level])[level]

    def one_vs_rest(self, level: Level = "tag", labels: Iterable[str] | None = None) -> OneVsRest:
        """Token scores for each `tag` or `label`, with averages over `labels`, or all but O."""
        return OneVsRest(self.confusion(level), labels, self._zero_division)

    def plot_confusion(
        self, level: Level = "span", *, normalize: bool = False, ax: "Axes | None" = None
    ) -> "Figure":
        """Draws `confusion(level)` as counts, or with `normalize` as shares of each row."""
        from cascabel_metric.report.plots import confusion_figure

        matrix = self.confusion(level)
        unit = "spans" if level == "span" else "tokens"
        names = (matrix.gold, matrix.predicted)
        return confusion_figure(matrix.to_numpy(), *names, unit, normalize, ax)

    def recurring_mistakes(self, kind: str | None = None, top: int | None = 10) -> Rows:
        """The strings most often missed, spurious or mislabelled, or added or lost at an edge."""
        return recurring_mistakes(self._study, kind, top)
