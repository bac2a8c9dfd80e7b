"""Analyses of rows of (length or text, gold, predicted), with spans as tuples."""

import json

from cascabel_metric.analysis.cascabel import Cascabel
from cascabel_metric.analysis.inputs.sources import Sources
from cascabel_metric.analysis.measures.data import measures_data
from cascabel_metric.formats.documents import build_documents
from cascabel_metric.report.measures import sections
from cascabel_metric.report.terminal import rendered


def as_dicts(spans):
    return [dict(zip(("start", "end", "label", "score"), span, strict=False)) for span in spans]


def from_tokens(rows, **options):
    return _analysis(rows, {"tokens": [["w"] * row[0] for row in rows], "unit": "tokens"}, options)


def from_characters(rows, **options):
    """A length stands for one word with that many letters."""
    texts = [text if isinstance(text, str) else "w" * text for text, _, _ in rows]
    return _analysis(rows, {"texts": texts}, options)


def _analysis(rows, words, options):
    gold, predicted = (
        build_documents(name, [row[side] for row in rows], **words)
        for side, name in enumerate(("test", "prediction"), 1)
    )
    return Cascabel(Sources(gold, None, predicted), **options)


def report_of(casc, **requests):
    return json.loads(json.dumps(measures_data(casc._study, **requests), allow_nan=False))[
        "measures"
    ]


def text_of(casc, **requests):
    report = {"measures": report_of(casc, **requests), "settings": {"test": "test"}}
    return rendered(sections(report))
