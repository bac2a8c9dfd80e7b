"""The built-in attributes, and the dataset columns that hold them."""

from collections.abc import Sequence
from itertools import takewhile

PLACE = ("start", "end", "label", "text")
DIMENSIONS = (
    "length",
    "casing",
    "starts_capitalized",
    "sentence_initial",
    "quoted",
    "adjacent",
    "nested",
    "identity",
    "word_exposure",
    "train_count",
    "label_consistency",
    "in_lexicon",
    "in_gazetteer",
    "surprisal_mean",
    "surprisal_spread",
    "least_surprising_position",
    "typicality",
    "prototypicality",
    "label_fit",
    "closest_other_label",
)
"""Those that spans are bucketed by, in the order of reports."""
_RESTATED = (
    "surprisal_profile",
    "surprisal_perplexity",
    "typicality_perplexity",
    "prototypicality_perplexity",
)
BUILT_IN = frozenset(PLACE + DIMENSIONS + _RESTATED)
BY_TOKEN = ("token_exposure", "token_surprisal")


def profile_columns(columns: Sequence[str]) -> list[str]:
    """Those that an earlier profile wrote. Users may have a `span_text` of their own too."""
    if not {"span_start", "span_starts_capitalized"} <= {*columns}:
        return []
    # A user's dimensions stand together with the built-in attributes.
    run = takewhile(lambda name: name.startswith("span_"), columns[columns.index("span_start") :])
    written = {*run, *(f"span_{name}" for name in BUILT_IN), *BY_TOKEN}
    return [name for name in columns if name in written]
