"""What tools and datasets call an example's fields. Of several, the first listed is taken."""

import re

WORDS = ("tokens", "words", "tokenized_text", "token", "word")
TEXTS = ("text", "sentence", "content", "document", "raw_text", "full_text", "source_text", "data")
DOCUMENTS = ("document_id", "doc_id", "doc_key", "docid")
LABELS = (
    *("ner_tags", "ents", "entities", "spans", "entity_mentions", "mentions", "ner", "tags"),
    *("labels", "label", "tag", "annotations", "annotation"),
)
KNOWN = frozenset((*WORDS, *TEXTS, *LABELS))

_GOLD = re.compile(r"(.*_)?(gold|true|truth|references?|expected)(_.*)?", re.IGNORECASE)
_PREDICTED = re.compile(
    r"(.*_)?(pred(s|icted|ictions?)?|hypothesis|output|llm|extracted)(_.*)?", re.IGNORECASE
)
_LABELLING = re.compile(r"(.*[_-])?(ner|bio|iob2?|tags|labels|spans|entities)(_.*)?", re.IGNORECASE)
_ANOTHER_TASK = re.compile(r"(.*_)?([ux]?pos|chunks?|ids|scores?|prob\w*|conf\w*)(_.*)?", re.I)


def is_gold(field: str) -> bool:
    return bool(_GOLD.fullmatch(field)) and not _ANOTHER_TASK.fullmatch(field)


def is_predicted(field: str) -> bool:
    return bool(_PREDICTED.fullmatch(field)) and not _ANOTHER_TASK.fullmatch(field)


def may_hold_labels(field: str) -> bool:
    is_labelling = bool(_LABELLING.fullmatch(field)) and not _ANOTHER_TASK.fullmatch(field)
    return is_labelling or field in LABELS or is_gold(field) or is_predicted(field)
