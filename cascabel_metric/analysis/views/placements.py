"""What had no prediction or no place, and how much placing mentions matters."""

from cascabel_metric.analysis.placements import DRAWS, SEED
from cascabel_metric.analysis.system import missing_examples
from cascabel_metric.analysis.tables import Rows
from cascabel_metric.analysis.views.base import View
from cascabel_metric.core.errors import InputError


class PlacementViews(View):
    def missing_examples(self) -> Rows:
        """The examples whose id the prediction lacks. Their spans count as missed."""
        rows = missing_examples(self._study.testbed.test, self._study.scored)
        return Rows(("example", "id", "place"), rows)

    def unplaced_mentions(self) -> Rows:
        """The predicted mentions that are not in their text. They count as spurious."""
        placements = self._study.scored.placements
        return Rows(
            ("example", "place", "text", "label"), placements.unplaced() if placements else ()
        )

    def placement_scores(self, draws: int = DRAWS, seed: int = SEED) -> Rows:
        """Each score's and error count's mean and standard deviation over random placements.

        The other views use the earliest of the equally good placements.
        """
        placements = self._study.scored.placements
        if placements is None:
            raise InputError("Every predicted span has offsets, so there is nothing to place.")
        return placements.spread(draws, seed)[1]
