"""What each control does. A refusal is shown where the result would have been."""

from functools import wraps

from jinja2 import Environment, FileSystemLoader

import cascabel_metric as cm

import editor
import limits
import uploads
from limits import Refusal

PAGE = uploads.HERE / "page"
parts = (
    Environment(loader=FileSystemLoader(PAGE), autoescape=True).get_template("parts.html").module
)


def _refusing_with(show):
    def decorate(action):
        @wraps(action)
        def guarded(*arguments):
            try:
                return action(*arguments)
            except (Refusal, cm.InputError) as refusal:
                return show(str(refusal))

        return guarded

    return decorate


_in_a_viewer = _refusing_with(lambda message: {"refusal": message})
_in_the_page = _refusing_with(parts.refusal)


@_in_a_viewer
def analyse(gold, predictions, training, options, shape, no_text):
    files = (gold, predictions, training)
    report = uploads.run("analyse", *files, options, shape=bool(shape), text=not no_text)
    return report | {"caption": f"Report on {_subject(gold)}", "name": "report.html"}


@_in_a_viewer
def profile(gold, predictions, training, options, shape, no_text):
    files = (gold, predictions, training)
    report = uploads.run("profile", *files, options, shape=bool(shape), text=not no_text)
    return report | {"caption": f"Profile of {_subject(gold)}", "name": "profile.html"}


@_in_a_viewer
def stress(gold, predictions, training, options, model, no_text):
    if model not in limits.MODELS:
        raise Refusal("Choose a model from the list.")
    files = (gold, predictions, training)
    report = uploads.run("stress", *files, options, model=limits.MODELS[model], text=not no_text)
    return report | {"caption": f"Stress test on {_subject(gold)}", "name": "stress-test.html"}


@_in_the_page
def perturb(gold, predictions, training, options, number):
    answer = uploads.run("perturb", gold, predictions, training, options, number=int(number or 0))
    return parts.perturbed(answer["splits"])


@_in_the_page
def judge(sentence):
    return parts.verdict(**editor.judged(sentence))


def _subject(gold):
    return "your files" if gold else "the example"
