"""`Profiler`: the function that `Dataset.map` calls to add the attribute columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from cascabel_metric._version import __version__
from cascabel_metric.attributes import profiler_store
from cascabel_metric.attributes.config import CharLMConfig
from cascabel_metric.attributes.custom import Function, dimensions_of
from cascabel_metric.attributes.describer import Describer, Training
from cascabel_metric.attributes.names import profile_columns
from cascabel_metric.attributes.reading import BatchReader
from cascabel_metric.attributes.surface import Columns
from cascabel_metric.attributes.word_lists import WordList
from cascabel_metric.core.errors import InputError, listed
from cascabel_metric.core.options import Options
from cascabel_metric.core.split import Split
from cascabel_metric.formats.batches import with_columns
from cascabel_metric.formats.dataset import list_column
from cascabel_metric.formats.file_options import FileOptions
from cascabel_metric.formats.splits import read_split, training_split
from cascabel_metric.formats.text import AnyPath


@dataclass(frozen=True, eq=False, repr=False)
class Profiler:
    """Adds a column for each attribute of spans: `dataset.map(profiler, batched=True)`.

    >>> training = [(["Ada", "spoke"], ["B-PER", "O"])]
    >>> profiler = Profiler.fit(training, shape=False)
    >>> batch = profiler({"tokens": [["Ada", "met", "bo"]], "ner_tags": [["B-PER", "O", "B-PER"]]})
    >>> batch["span_identity"], batch["span_casing"]
    ([['seen_same_label', 'unseen']], [['title', 'lower']])
    """

    describer: Describer
    reading: BatchReader
    version: str = __version__
    """Hashed by `datasets` with the rest, so that an upgrade never meets its old cache."""

    @classmethod
    def fit(
        cls,
        training: Any,
        shape: bool = True,
        charlm_config: CharLMConfig | None = None,
        *,
        lexicon: Any = None,
        gazetteer: Any = None,
        dimensions: Mapping[str, Function] | None = None,
        tokens_column: str = "tokens",
        tags_column: str = "ner_tags",
        **options: Any,
    ) -> "Profiler":
        """Learns from a dataset, a list of `(tokens, tags)` or a file.

        `lexicon` and `gazetteer` are lists of strings or paths, `dimensions` maps names to
        functions of a span, and the options are those of `score` and `read`.
        """
        files = FileOptions.taken_from(options)
        settings = Options.parse(options)
        source = read_split(training_split(training), "training", tokens_column, tags_column, files)
        split = Split.of(source, settings)
        describer = Describer(
            Training(split.corpus, split.all_spans),
            WordList.read(lexicon, "lexicon"),
            WordList.read(gazetteer, "gazetteer"),
            dimensions_of(dimensions, split.corpus, split.spans),
        )
        if shape:
            describer = describer.with_shape(CharLMConfig.parse(charlm_config))
        return cls(describer, BatchReader(tokens_column, tags_column, settings).fixed_by(split))

    def __call__(self, batch: Any, is_training: bool = False) -> Any:
        """With `is_training`, each span's own occurrence is left out of its exposure."""
        columns = self.columns(self.reading.batch(batch), is_training)
        present = batch.column_names if isinstance(batch, pa.Table) else list(batch)
        refuse_to_overwrite(present, columns)
        if stale := [name for name in profile_columns(present) if name not in columns]:
            raise InputError(
                f"An earlier profile left {listed(stale)}, which map would keep. Use profile, or "
                "remove them."
            )
        return with_columns(batch, columns)

    def columns(self, split: Split, is_training: bool = False) -> Columns:
        corpus, spans = split.corpus, split.spans
        span_offsets = spans.start.searchsorted(corpus.offsets)
        by_span = self.describer.span_columns(corpus, spans, is_training)
        by_token = self.describer.token_columns(corpus, spans, is_training)
        return {
            **{f"span_{name}": list_column(v, span_offsets) for name, v in by_span.items()},
            **{f"token_{name}": list_column(v, corpus.offsets) for name, v in by_token.items()},
        }

    def save_pretrained(self, folder: AnyPath) -> None:
        """Writes JSON, Arrow and safetensors files. They hold the training text."""
        profiler_store.save(self.describer, self.reading, folder)

    @classmethod
    def from_pretrained(
        cls,
        name_or_folder: AnyPath,
        *,
        dimensions: Mapping[str, Function] | None = None,
        device: str | None = None,
        revision: str | None = None,
        token: str | bool | None = None,
    ) -> "Profiler":
        """From a folder or the Hub. Code is never saved, so pass your own `dimensions` again."""
        folder = profiler_store.locate(name_or_folder, revision, token)
        return cls(*profiler_store.load(folder, dimensions, device))

    def push_to_hub(
        self, repo_id: str, *, private: bool | None = True, token: str | bool | None = None
    ) -> str:
        """Returns the commit's URL. It holds the training text: only `private=False` shows it."""
        return profiler_store.push(
            self.describer, self.reading, repo_id, private is not False, token
        )

    def __repr__(self) -> str:
        describer = self.describer
        parts = ("training", "shape", "lexicon", "gazetteer", "dimensions")
        known = [part for part in parts if getattr(describer, part)]
        return f"<Profiler with {', '.join(known)}>"


def refuse_to_overwrite(present: list[str], added: Mapping[str, Any]) -> None:
    """The columns of an earlier profile are replaced, but never a user's own."""
    own = set(present) - set(profile_columns(present))
    if taken := [name for name in added if name in own]:
        raise InputError(
            f"The dataset has the column {listed(taken)}, which a profile would overwrite. "
            "Rename it with rename_column."
        )
