"""Loads a token classifier and its tokenizer, and refuses what would give random tags."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from transformers import AutoModelForTokenClassification, AutoTokenizer
from transformers.utils import logging

from cascabel_metric.core.errors import InputError, Remedy, listed, shown
from cascabel_metric.stress.subwords import Template
from cascabel_metric.stress.transformer import Transformer

# Their heads have the same names and shapes as a token classifier's, so they load without a word.
_OTHER_CLASSIFIERS = ("ForSequenceClassification", "ForMultipleChoice")


def load_transformer(
    model: Any, tokenizer: Any, revision: str | None, trust_remote_code: bool, progress: bool
) -> Transformer:
    """Each of `model` and `tokenizer` is a name, a folder or the thing itself."""
    is_borrowed = not _is_name(model)
    if is_borrowed:
        name = getattr(model, "name_or_path", "") or type(model).__name__
    else:
        name = os.fspath(model)
        with _loading(name), _quietly(progress):
            model = _load_model(name, revision, trust_remote_code)
    if tokenizer is None and is_borrowed:
        raise InputError(f"{name} came without its tokenizer. Pass both: (model, tokenizer).")
    if tokenizer is None or _is_name(tokenizer):
        source = name if tokenizer is None else os.fspath(tokenizer)
        with _loading(source):
            tokenizer = AutoTokenizer.from_pretrained(
                source,
                revision=revision if source == name else None,
                trust_remote_code=trust_remote_code,
            )
    # Given a folder without a tokenizer's files, transformers makes one that knows no word.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise InputError(
            f"The tokenizer of {name} has no vocabulary. Save the real one beside the model with "
            "tokenizer.save_pretrained, or pass it as tokenizer."
        )
    template = Template.of(tokenizer, _positions(model))
    return Transformer(name, model, tokenizer, template, is_borrowed)


def _is_name(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _load_model(name: str, revision: str | None, trust_remote_code: bool) -> Any:
    if Path(name).is_file():
        raise InputError(f"{name} is a file. Give the folder that holds the model's config.json.")
    if name.startswith((".", "/", "~")) and not Path(name).is_dir():
        raise InputError(f"There is no folder {name}. Give one written by save_pretrained.")
    model, loaded = AutoModelForTokenClassification.from_pretrained(
        name, revision=revision, trust_remote_code=trust_remote_code, output_loading_info=True
    )
    remedy = "Give a model that was fine-tuned to tag tokens, such as 'dslim/bert-base-NER'."
    if missing := sorted(loaded["missing_keys"]):
        raise InputError(
            f"{name} is not a trained token classifier: it has no weights for "
            f"{listed(missing, 2)}, so its tags would be random. {remedy}"
        )
    for saved_as in model.config.architectures or ():
        if saved_as.endswith(_OTHER_CLASSIFIERS):
            raise InputError(f"{name} is a {saved_as}, not a trained token classifier. {remedy}")
    return model


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Turns whatever goes wrong into an InputError."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the Hub, JSON, safetensors and torch each have their own
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{name} needs to run code of its own.",
                Remedy("If you have read that code and trust it", "trust_remote_code", True),
            ) from error
        absent = "" if Path(name).is_dir() else "is no folder, and as a name on the Hub it "
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"{shown(name)} {absent}cannot be loaded: {reason}. Give the name of a token "
            "classifier on the Hub, or a folder written by save_pretrained."
        ) from error


@contextmanager
def _quietly(progress: bool) -> Iterator[None]:
    """Without transformers' table of unused weights: those that matter are checked here."""
    settings: Any = logging
    verbosity, had_bars = settings.get_verbosity(), settings.is_progress_bar_enabled()
    settings.set_verbosity_error()
    if had_bars and not progress:
        settings.disable_progress_bar()
    try:
        yield
    finally:
        settings.set_verbosity(verbosity)
        if had_bars and not progress:
            settings.enable_progress_bar()


def _positions(model: Any) -> int | None:
    """The longest input that the model's position embeddings allow."""
    positions: int | None = getattr(model.config, "max_position_embeddings", None)
    for name, module in model.named_modules():
        padding = getattr(module, "padding_idx", None)
        if positions and name.endswith("position_embeddings") and padding is not None:
            return positions - int(padding) - 1  # RoBERTa counts on from its padding id
    return positions
