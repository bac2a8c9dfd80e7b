"""`compare`: the way into a comparison."""

from collections.abc import Mapping
from typing import Any

from cascabel_metric.analysis.comparison.result import Comparison
from cascabel_metric.analysis.inputs.systems import SystemsReader
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.formats.dataset import is_instance
from cascabel_metric.formats.file_options import FileOptions
from cascabel_metric.formats.splits import test_and_training


def compare(
    test: Any,
    systems: Mapping[str, Any],
    training: Any = None,
    *,
    label_map: Mapping[str, Any] | None = None,
    tokens_column: str = "tokens",
    tags_column: str = "ner_tags",
    **options: Any,
) -> Comparison:
    """Ranks named systems on one test set, and tests their differences.

    A system is a prediction, or a list of them for several runs. The test set and each prediction
    may be a path, a `Dataset` or lists, and a prediction also the name of a test set's column.
    In `label_map`, a dict under a system's name is for that system alone. The other options are
    those of `Cascabel`.

    >>> test = [(["Ada", "spoke"], ["B-PER", "O"])]
    >>> result = compare(test, {"old": [["O", "O"]], "new": [["B-PER", "O"]]})
    >>> [row["system"] for row in result.ranking], result.mended()[0].text
    (['new', 'old'], 'Ada')
    """
    if not isinstance(systems, Mapping) or not all(isinstance(name, str) for name in systems):
        raise InputError(
            f"systems is {shown(systems)}, but must give each a name, as in "
            "{'old': 'old.conll', 'new': 'new.conll'}."
        )
    own_maps = {}
    if isinstance(label_map, Mapping):
        own_maps = {name: own for name, own in label_map.items() if isinstance(own, Mapping)}
        label_map = {old: new for old, new in label_map.items() if old not in own_maps}
    options["label_map"] = label_map
    if is_instance(test, "DatasetDict"):
        test, found = test_and_training(test, None)
        training = found if training is None else training
    reader = SystemsReader(test, FileOptions.taken_from(options), tokens_column, tags_column)
    testbed = Testbed.of(reader.gold, reader.training(training), **options | reader.groups(options))
    return Comparison(testbed, {n: reader.runs(n, given) for n, given in systems.items()}, own_maps)
