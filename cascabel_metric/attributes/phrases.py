"""Counts how often many phrases occur in a long sequence of word ids."""

import numpy as np

from cascabel_metric.core.arrays import Ints, find, ranges


class PhraseIndex:
    """An index of where each pair of words occurs. No phrase matches across `gap`.

    All the phrases are then followed together, a word at a time, as if down a trie. Each place
    in the sequence follows at most one branch, so common words cost no more than rare ones.
    """

    def __init__(self, words: Ints, gap: int) -> None:
        """`gap` is above every word id, and ends the sequence."""
        self._words, self._base = words, gap + 1
        self.word_counts: Ints = np.bincount(words, minlength=gap + 1)[:gap]
        places = np.flatnonzero((words[:-1] != gap) & (words[1:] != gap))
        pairs = words[places] * self._base + words[places + 1]
        order = pairs.argsort()
        self._pairs, self._pair_places = pairs[order], places[order]

    def count(self, words: Ints, offsets: Ints) -> Ints:
        """The occurrences of each phrase. One with an unknown word, given as -1, has none.

        >>> index = PhraseIndex(np.array([0, 1, 0, 1, 9, 1, 0, 9]), gap=9)
        >>> index.count(np.array([1, 0, 1, 0, 1, 1, 1]), np.array([0, 2, 5, 7]))
        array([2, 1, 0])
        """
        starts, lengths = offsets[:-1], np.diff(offsets)
        counts = np.zeros(len(starts), np.int64)
        is_known = np.minimum.reduceat(words, starts) >= 0
        single = np.flatnonzero(is_known & (lengths == 1))
        counts[single] = self.word_counts[words[starts[single]]]

        # A branch is a distinct beginning of the phrases, `depth` words long.
        phrases = np.flatnonzero(is_known & (lengths > 1))
        first_pairs = words[starts[phrases]] * self._base + words[starts[phrases] + 1]
        branches, phrase_branch = np.unique(first_pairs, return_inverse=True)
        first = self._pairs.searchsorted(branches)
        found = self._pairs.searchsorted(branches, side="right") - first
        places = self._pair_places[ranges(first, found)]
        place_branch: Ints = np.arange(len(branches)).repeat(found)
        depth = 2
        while len(places):
            is_done = lengths[phrases] == depth
            occurrences = np.bincount(place_branch, minlength=len(branches))
            counts[phrases[is_done]] = occurrences[phrase_branch[is_done]]
            phrases, phrase_branch = phrases[~is_done], phrase_branch[~is_done]
            longer = phrase_branch * self._base + words[starts[phrases] + depth]
            branches, phrase_branch = np.unique(longer, return_inverse=True)
            place_branch = find(place_branch * self._base + self._words[places + depth], branches)
            places, place_branch = places[place_branch >= 0], place_branch[place_branch >= 0]
            depth += 1
        return counts
