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
_LABEL_STEPS, _SMALLEST_BATCH, _LABEL_RATE = 80, 32, 3 / 8
_WORD_DECAY, _SPAN_DECAY = 0.1, 0.4
"""Spans are few, and their models would learn them by heart."""


def train_shape(material: Material, config: CharLMConfig) -> Shape:
    alphabet = Alphabet.of(pa.concat_arrays([material.words, material.spans]))
    words, spans = alphabet.encode(material.words), alphabet.encode(material.spans)
    random = np.random.default_rng(config.seed)
    starts, lessons = {}, {}
    for name, strings, size in (
        (WORDS, words, config.hidden_size),
        (SPANS, spans, config.span_hidden_size),
    ):
        if len(strings.lengths):
            frequencies = np.bincount(strings.symbols, minlength=len(alphabet)) + 0.5
            starts[name] = lstm.initial_weights(frequencies, config.embedding_size, size, random)
            lessons[name] = _from_scratch(strings, _ENOUGH_STEPS[name], config, random)
    modelled = np.flatnonzero(np.bincount(material.label) >= FEWEST_SPANS).tolist()
    for label in modelled:
        strings = spans.take(np.flatnonzero(material.label == label))
        lessons[str(label)] = _adapting(strings, config.budget // len(modelled), config, random)

    models: dict[str, lstm.Weights] = {}
    steps = sum(map(len, lessons.values()))
    with progress_bar("Learning shapes", steps, " steps", config.progress, delay=0) as bar:
        for name, batches in lessons.items():
            # A label has too few spans to learn spelling from, so it adapts the span model.
            start, scale = (starts[name], 1.0) if name in starts else (models[SPANS], _LABEL_RATE)
            rate = scale * config.learning_rate
            decay = _WORD_DECAY if name == WORDS else _SPAN_DECAY
            models[name] = lstm.train(start, batches, rate, decay, config.device, bar.update)
    return Shape(alphabet, models, material.labels, config.device)


def _size(strings: Strings) -> int:
    return int(strings.lengths.clip(max=_LONGEST).sum())


def _from_scratch(
    strings: Strings, steps: int, config: CharLMConfig, random: np.random.Generator
) -> list[Strings]:
    usual = config.epochs * _size(strings)
    characters = np.clip(steps * config.batch_characters, usual, 3 * usual)
    return _batches(strings, min(characters, config.budget), config.batch_characters, random)


def _adapting(
    strings: Strings, budget: int, config: CharLMConfig, random: np.random.Generator
) -> list[Strings]:
    """A rare label gets as many steps as a common one, or its model would barely move."""
    usual = config.epochs * _size(strings)
    characters = min(np.clip(2 * _SMALLEST_BATCH * _LABEL_STEPS, 3 * usual // 2, 5 * usual), budget)
    batch = np.clip(characters // _LABEL_STEPS, _SMALLEST_BATCH, config.batch_characters)
    return _batches(strings, characters, batch, random)


def _batches(
    strings: Strings, characters: int, batch: int, random: np.random.Generator
) -> list[Strings]:
    """Shuffled epochs of so many characters in all. The last may be a random part of one."""
    batches = []
    for remaining in range(characters, 0, -_size(strings)):
        epoch = strings.take(random.permutation(len(strings.lengths)))
        read = epoch.lengths.clip(max=_LONGEST)
        epoch = epoch._replace(lengths=read).take(slice(read.cumsum().searchsorted(remaining) + 1))
        groups = epoch.in_batches(batch)
        batches += [epoch.take(groups[index]) for index in random.permutation(len(groups))]
    return batches
