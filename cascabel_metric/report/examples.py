"""The text report's examples of errors."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from cascabel_metric.report.data import Data
from cascabel_metric.report.terminal import aligned, plain, section
from cascabel_metric.report.wording import inert


def first_errors(examples: list[Data], gold_name: str) -> RenderableType:
    body: list[RenderableType] = []
    for example in examples:
        place = example["place"].removeprefix(f"{gold_name}, ")
        body.append(Text.assemble(example["error_type"], plain(f"  {place}", "dim")))
        sides = (("gold", "green"), ("predicted", "red"))
        body.append(
            aligned(
                (plain(f"  {side}", "dim"), _marked(example, side, style)) for side, style in sides
            )
        )
    return section("The first error of each type", *body)


def _marked(example: Data, side: str, style: str) -> Text:
    """The example's words, with one side's spans written as `[Ada Lovelace]PER`."""
    spans = [span for span in example[side] if span["start"] < span["end"]]
    first = example["first_word"]
    words = []
    for position, word in enumerate(example["words"], first):
        opening = "[" * sum(span["start"] == position for span in spans)
        closing = "".join(
            f"]{inert(s['label'])}" for s in reversed(spans) if s["end"] == position + 1
        )
        is_inside = any(span["start"] <= position < span["end"] for span in spans)
        words.append(
            Text.assemble(plain(opening + word, style if is_inside else ""), (closing, style))
        )
    before = [Text("…", "dim")] if first else []
    after = [Text("…", "dim")] if first + len(words) < example["sentence_length"] else []
    return Text(" ").join([*before, *words, *after, *_beyond_words(example, side)])


def _beyond_words(example: Data, side: str) -> Iterator[Text]:
    """What brackets around words cannot show: a span that cuts a word, or is not in the text."""
    for span in example[side]:
        start, end = (span[bound] - example["first_word"] for bound in ("start", "end"))
        touched = "".join(example["words"][start:end])
        if start == end:
            yield plain(f"(not in the text: [{span['text']}]{span['label']})", "dim")
        elif "".join(touched.split()) != "".join(span["text"].split()):
            yield plain(f"(exactly [{span['text']}])", "dim")
