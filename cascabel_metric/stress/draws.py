"""Random numbers that belong to a token, not to the order in which rows are processed.

Each is a hash of the seed, the sentence's words and the token's place among them. So a sentence is
perturbed alike in any batch, shard, order or process.
"""

from numbers import Integral
from zlib import crc32

import numpy as np

from cascabel_metric.core.arrays import Floats, Ints, rows_by_position
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.errors import InputError, shown


def require_a_seed(seed: object) -> None:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**64:
        raise InputError(f"seed is {shown(seed)}, but must be an integer from 0 to 2**64 - 1.")


class Draws:
    def __init__(self, corpus: Corpus, seed: int) -> None:
        require_a_seed(seed)
        words, word_of_token = corpus.vocabulary
        word_hash = np.array([crc32(word.encode()) for word in words.to_pylist()], np.uint64)
        sentence = rows_by_position(corpus.offsets)
        place = (np.arange(len(sentence)) - corpus.offsets[sentence]).astype(np.uint64)
        sentence_hash = np.full(len(corpus), seed, np.uint64)
        np.add.at(sentence_hash, sentence, _mixed(place << 32 | word_hash[word_of_token]))
        self._token_hash: Ints = _mixed(sentence_hash)[sentence] + place

    def uniform(self, positions: Ints, purpose: str) -> Floats:
        """A number in [0, 1) for each token. Those for different purposes are independent."""
        bits = _mixed(_mixed(self._token_hash[positions]) + crc32(purpose.encode()))
        return (bits >> 11) / 2**53

    def below(self, limits: Ints | int, positions: Ints, purpose: str) -> Ints:
        return (self.uniform(positions, purpose) * limits).astype(np.int64)


def _mixed(bits: Ints) -> Ints:
    """One step of SplitMix64, on `uint64`: changing any bit flips about half of the result's."""
    bits = bits + 0x9E3779B97F4A7C15
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)
