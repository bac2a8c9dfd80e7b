"""spaCy's `Doc`s, in memory or in a `DocBin`."""

from collections.abc import Iterable, Sequence
from typing import Any

from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.formats.readers.records import Records

ENTITIES = "ents"


def parse_doc_bin(data: bytes, name: str) -> Records:
    try:
        from spacy.tokens import DocBin
    except ImportError:
        raise InputError(
            f'{name} is a DocBin, which takes spaCy to read. In a clone: pip install ".[spacy]"'
        ) from None
    try:
        docs = _unpacked(DocBin().from_bytes(data))
    except Exception:  # of zlib, msgpack, NumPy or spaCy
        raise InputError(f"{name} is not a spaCy DocBin, or is damaged. Save it again.") from None
    return read_docs(docs, name)


def _unpacked(doc_bin: Any) -> list[Any]:
    from spacy.vocab import Vocab

    return list(doc_bin.get_docs(Vocab()))


def read_docs(docs: Any, name: str) -> Records:
    """From a `DocBin`, a `Doc` or several. `ents` and each span group are a field."""
    if hasattr(docs, "get_docs"):
        docs = _unpacked(docs)
    docs = list(docs) if isinstance(docs, Iterable) and not is_doc(docs) else [docs]
    for index, doc in enumerate(docs):
        if not is_doc(doc):
            raise InputError(f"{name}[{index}] is {shown(doc)}, not a spaCy Doc.")
    if not docs:
        raise InputError(f"{name} has no documents.")
    words = list(map(_words, docs))
    groups = list(dict.fromkeys(key for doc in docs for key in doc.spans))

    def column(key: str) -> list[Any]:
        if key == "tokens":
            return words
        if key == "text":
            return list(map(_text, docs, words))
        return [_spans(doc.ents if key == ENTITIES else doc.spans.get(key, ())) for doc in docs]

    # Where no document has an entity, a span group is what was meant.
    has_entities = not groups or any(doc.ents for doc in docs)
    return Records(
        name,
        ["text", "tokens", ENTITIES, *groups],
        column,
        unit="characters",
        label_fields=[ENTITIES] * has_entities + sorted(groups, key=lambda key: key != "sc"),
    )


def is_doc(value: Any) -> bool:
    return hasattr(value, "ents") and hasattr(value, "spans")


def _words(doc: Any) -> list[str]:
    # Several times as quick as making each Token.
    return list(map(doc.vocab.strings.__getitem__, doc.to_array("ORTH").tolist()))


def _text(doc: Any, words: Sequence[str]) -> str:
    spaces = doc.to_array("SPACY").tolist()
    return "".join([word + " " * space for word, space in zip(words, spaces, strict=True)])


def _spans(spans: Any) -> list[dict[str, Any]]:
    found = [{"start": s.start_char, "end": s.end_char, "label": s.label_ or "_"} for s in spans]
    scores = getattr(spans, "attrs", {}).get("scores")  # where a span categorizer leaves them
    if scores is not None and len(scores) == len(found):
        for span, score in zip(found, scores, strict=True):
            span["score"] = float(score)
    return found
