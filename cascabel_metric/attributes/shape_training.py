"""Decides what each character model trains on, within the budget, and trains them all."""

import numpy as np
import pyarrow as pa

from cascabel_metric.attributes import lstm
from cascabel_metric.attributes.alphabet import Alphabet, Strings
from cascabel_metric.attributes.config import CharLMConfig
from cascabel_metric.attributes.progress import progress_bar
from cascabel_metric.attributes.shape import SPANS, WORDS, Material, Shape

FEWEST_SPANS = 20
"""A label with fewer gets no model."""
_LONGEST = 128
"""Training reads this many characters of a string. Scoring reads all of them."""
_ENOUGH_STEPS = {WORDS: 750, SPANS: 160}
_MOST_EXTRA_EPOCHS = 3


def train_shape(material: Material, config: CharLMConfig) -> Shape:
    alphabet = Alphabet.of(pa.concat_arrays([material.words, material.spans]))
    words, spans = alphabet.encode(material.words), alphabet.encode(material.spans)
    random = np.random.default_rng(config.seed)
    lessons = {
        name: _batches(strings, _from_scratch(strings, _ENOUGH_STEPS[name], config), config, random)
        for name, strings in ((WORDS, words), (SPANS, spans))
        if len(strings.lengths)
    }
    modelled = np.flatnonzero(np.bincount(material.label) >= FEWEST_SPANS).tolist()
    for label in modelled:
        strings = spans.take(np.flatnonzero(material.label == label))
        characters = min(config.epochs * _size(strings), config.budget // len(modelled))
        lessons[str(label)] = _batches(strings, characters, config, random)

    models: dict[str, lstm.Weights] = {}
    steps = sum(map(len, lessons.values()))
    with progress_bar("Learning shapes", steps, " steps", config.progress, delay=0) as bar:
        for name, batches in lessons.items():
            if name in (WORDS, SPANS):
                strings, size = (
                    (words, config.hidden_size)
                    if name == WORDS
                    else (spans, config.span_hidden_size)
                )
                frequencies = np.bincount(strings.symbols, minlength=len(alphabet)) + 0.5
                start = lstm.initial_weights(frequencies, config.embedding_size, size, random)
                rate = config.learning_rate
            else:  # a label has too few spans to learn spelling from, so it adapts the span model
                start, rate = models[SPANS], config.learning_rate / 2
            models[name] = lstm.train(start, batches, rate, config.device, bar.update)
    return Shape(alphabet, models, material.labels, config.device)


def _size(strings: Strings) -> int:
    return int(strings.lengths.clip(max=_LONGEST).sum())


def _from_scratch(strings: Strings, steps: int, config: CharLMConfig) -> int:
    """How many characters a new model trains on."""
    usual = config.epochs * _size(strings)
    enough = min(steps * config.batch_characters, _MOST_EXTRA_EPOCHS * usual)
    return min(max(usual, enough), config.budget)


def _batches(
    strings: Strings, characters: int, config: CharLMConfig, random: np.random.Generator
) -> list[Strings]:
    """Shuffled epochs of so many characters in all. The last may be a random part of one."""
    batches = []
    for remaining in range(characters, 0, -_size(strings)):
        epoch = strings.take(random.permutation(len(strings.lengths)))
        read = epoch.lengths.clip(max=_LONGEST)
        epoch = epoch._replace(lengths=read).take(slice(read.cumsum().searchsorted(remaining) + 1))
        groups = epoch.in_batches(config.batch_characters)
        batches += [epoch.take(groups[index]) for index in random.permutation(len(groups))]
    return batches
