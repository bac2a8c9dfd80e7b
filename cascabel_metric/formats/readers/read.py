"""`read`: any file as a `Dataset`."""

from typing import TYPE_CHECKING, Any

from cascabel_metric.core.options import Options
from cascabel_metric.core.split import Split
from cascabel_metric.formats.dataset import to_dataset
from cascabel_metric.formats.file_options import FileOptions
from cascabel_metric.formats.readers.opening import open_file

if TYPE_CHECKING:
    from datasets import Dataset


def read(path: Any, **options: Any) -> "Dataset":
    """A file, a folder, `hf:OWNER/NAME` or spaCy's documents, whose format is told by content.

    The Dataset has `tokens` and `ner_tags`, or `spans` where tags could not say it all. Besides
    the options of `score` for reading tags, there are:

    encoding: If not UTF-8.
    word_column, tag_column: A number from 1, a heading or a field. Layers of tags are a list.
    span_group: Of spaCy's documents, or "ents".
    split: Of a dataset with several, if not "test".
    offsets: "tokens" or "characters", where a file could mean either.
    inclusive_ends: A span's end is its last position.
    """
    gold, _ = open_file(path, FileOptions.taken_from(options)).as_gold_and_prediction()
    return to_dataset(Split.of(gold, Options.parse(options)))
