"""The page's plain words for the names that the API uses."""

from cascabel_metric.report.wording import ERRORS

OUTCOMES = {
    "correct": "correct",
    "missed": "missed",
    "spurious": "spurious",
    "type": "wrong label",
    "fused": "fused",
    "split": "split",
    "missegmented": "missegmented",
    "overlap_missed": "too short",
    "overlap_spurious": "too long",
    "overlap_spurious_missed": "shifted",
}
"""What each one's chip says, in the order of `Outcome`."""

MEANINGS = ERRORS | {
    "correct": "same bounds and label",
    "overlap_missed": "inside the gold span",
    "overlap_spurious": "around the gold span",
    "overlap_spurious_missed": "each sticks out",
}

DIMENSIONS = {
    "length": "in tokens",
    "casing": "of its letters",
    "starts_capitalized": "its first letter is a capital",
    "sentence_initial": "only punctuation stands before it",
    "quoted": "it stands between quotation marks",
    "adjacent": "it touches another span",
    "nested": "it overlaps another span",
    "identity": "how training labels the same words",
    "word_exposure": "how training has its least familiar word",
    "train_count": "its occurrences in training",
    "label_consistency": "the share of those with its label",
    "in_lexicon": "its words in the lexicon",
    "in_gazetteer": "the gazetteer lists it",
    "surprisal_mean": "how unlike ordinary words it is, in bits",
    "surprisal_spread": "between its most and least ordinary words",
    "least_surprising_position": "where its most ordinary word is",
    "typicality": "bits as any span: fewer is more typical",
    "prototypicality": "bits as its own label: fewer is more typical",
    "label_fit": "negative where it looks like another label",
    "closest_other_label": "the other label that it looks most like",
}

FAULTS = {
    "leaked": "Sentences that are also in training",
    "conflicts": "Sentences labelled in several ways",
    "ill_formed": "Spans with ill-formed tags",
    "duplicates": "Sentences that a split repeats",
    "missing_labels": "Labels missing from a split",
}
