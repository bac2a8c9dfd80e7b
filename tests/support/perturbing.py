"""Perturbations written the slow and obvious way, on a sentence's words and spans."""

from datasets import Dataset
from hypothesis import strategies as st

from support import oracle, strategies

MARKS = ('"', "«", "''")
WORDS = (*MARKS, '"', "Ada", "café", "STRAßE", "北京", "x", "")


def sentences(spans=strategies.flat_spans):
    """Lists of (words, spans), rich in quotation marks."""
    words = st.lists(st.sampled_from(WORDS), max_size=9)
    sentence = words.flatmap(lambda w: st.tuples(st.just(w), spans(len(w)) if w else st.just([])))
    return st.lists(sentence, min_size=1, max_size=4)


def dataset_of(*lines, features=None):
    """From lines such as 'Ada/B-PER spoke', where a word without a tag is O."""
    rows = [[(*token.split("/"), "O")[:2] for token in line.split()] for line in lines]
    columns = {"tokens": 0, "ner_tags": 1}
    return Dataset.from_dict(
        {name: [[token[i] for token in row] for row in rows] for name, i in columns.items()},
        features,
    )


def lines_of(dataset):
    names = getattr(dataset.features["ner_tags"].feature, "names", None)
    return [
        " ".join(
            f"{word}/{names[tag] if names else tag}".removesuffix("/O")
            for word, tag in zip(row["tokens"], row["ner_tags"], strict=True)
        )
        for row in dataset
    ]


def spans_of(tags):
    """Prefixed tags of any scheme, as conlleval reads them."""
    spans, is_open = [], False
    for position, tag in enumerate(tags):
        prefix, _, label = tag.partition("-")
        if is_open and prefix in "IMEL" and spans[-1][2] == label:
            spans[-1] = (spans[-1][0], position + 1, label)
        elif label:
            spans.append((position, position + 1, label))
        is_open = prefix in "BIM"
    return spans


def is_quoted(words, start, end):
    return start > 0 and end < len(words) and words[start - 1] in MARKS and words[end] in MARKS


def is_inside(position, spans):
    return any(start <= position < end for start, end, _ in spans)


def add_quotes(words, spans):
    pieces, moved, done = [], [], 0
    for start, end, label in spans:
        mark = [] if is_quoted(words, start, end) else ['"']
        pieces += words[done:start] + mark
        moved.append((len(pieces), len(pieces) + end - start, label))
        pieces += words[start:end] + mark
        done = end
    return [(pieces + words[done:], moved)]


def strip_quotes(words, spans):
    marks = {
        position
        for start, end, _ in spans
        if is_quoted(words, start, end)
        and not (is_inside(start - 1, spans) or is_inside(end, spans))
        for position in (start - 1, end)
    }
    if not marks:
        return [(words, spans)]
    kept = [position for position in range(len(words)) if position not in marks]
    moved = [(kept.index(start), kept.index(end - 1) + 1, label) for start, end, label in spans]
    return strip_quotes([words[position] for position in kept], moved)


def drop_context(words, spans):
    return [(words[start:end], [(0, end - start, label)]) for start, end, label in spans]


def recased(change, inside):
    def recase(words, spans):
        chosen = [is_inside(position, spans) in inside for position in range(len(words))]
        return [([change(w) if c else w for w, c in zip(words, chosen, strict=True)], spans)]

    return recase


ORACLES = {
    "lower": recased(str.lower, {True, False}),
    "upper_entities": recased(str.upper, {True}),
    "title_context": recased(str.title, {False}),
    "strip_accents": recased(lambda word: word.replace("é", "e"), {True, False}),
    "add_quotes": add_quotes,
    "strip_quotes": strip_quotes,
    "drop_context": drop_context,
}


def tagged(rows, scheme):
    return {
        "tokens": [words for words, _ in rows],
        "ner_tags": [oracle.write_tags(spans, len(words), scheme) for words, spans in rows],
    }
