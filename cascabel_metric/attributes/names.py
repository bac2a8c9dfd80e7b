"""The built-in attributes, and the dataset columns that hold them."""

from collections.abc import Collection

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
PROFILE_COLUMNS = frozenset(
    {f"span_{name}" for name in BUILT_IN} | {"token_exposure", "token_surprisal"}
)


def is_profiled(columns: Collection[str]) -> bool:
    """Users may have a `span_text` of their own, but hardly this column."""
    return "span_starts_capitalized" in columns
