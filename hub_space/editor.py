"""One sentence whose tags a visitor edits, and the errors that they make."""

import cascabel_metric as cm

import limits
from limits import Refusal

TAGS = ["O", *(f"{prefix}-{label}" for label in ("PER", "LOC", "ORG") for prefix in "BI")]
WORDS = "Marie Curie left Warsaw for the University of Paris ."
GOLD = "B-PER I-PER O B-LOC O O B-ORG I-ORG I-ORG O"
ERRORS = {
    "missed": ("No prediction there", "B-PER I-PER O O O O B-ORG I-ORG I-ORG O"),
    "spurious": ("No gold span there", "B-PER I-PER O B-LOC O B-LOC B-ORG I-ORG I-ORG O"),
    "type": ("Right bounds, wrong label", "B-PER I-PER O B-PER O O B-ORG I-ORG I-ORG O"),
    "fused": ("Several spans taken for one", "B-PER I-PER I-PER I-PER O O B-ORG I-ORG I-ORG O"),
    "split": ("One span taken for several", "B-PER I-PER O B-LOC O O B-ORG O B-LOC O"),
    "missegmented": ("Several spans, cut wrongly", "O B-PER I-PER I-PER O O B-ORG I-ORG I-ORG O"),
    "overlap_missed": ("Too short", "O B-PER O B-LOC O O B-ORG I-ORG I-ORG O"),
    "overlap_spurious": ("Too long", "B-PER I-PER O B-LOC O B-ORG I-ORG I-ORG I-ORG O"),
    "overlap_spurious_missed": ("Shifted", "B-PER I-PER O B-LOC O B-ORG I-ORG O O O"),
}
"""What each type means, and a prediction for `WORDS` that makes it."""
PRESETS = {
    name: {"words": WORDS.split(), "gold": GOLD.split(), "predicted": predicted.split()}
    for name, (_, predicted) in ERRORS.items()
}
_TWO_ERRORS = "B-PER I-PER O B-PER O O B-ORG O B-LOC O"
FIRST = PRESETS["split"] | {"predicted": _TWO_ERRORS.split()}


def judged(sentence):
    """The scores and the errors of a dict of `words`, `gold` and `predicted`."""
    words, gold, predicted = (sentence[key] for key in ("words", "gold", "predicted"))
    if not 1 <= len(words) <= limits.EDITED_WORDS:
        raise Refusal(f"Write from 1 to {limits.EDITED_WORDS} words.")
    casc = cm.Cascabel.from_sentences([(words, gold)], prediction=[predicted], scheme="IOB2")
    return {
        "scores": casc.span_scores(),
        "errors": [(error, ERRORS[error.error_type][0]) for error in casc.errors()],
    }
