"""Partial credit and coverage by brute force, on lists of (start, end, label)."""

from functools import cache


def overlap(gold, predicted):
    return max(0, min(gold[1], predicted[1]) - max(gold[0], predicted[0]))


def best_matching(gold, predicted, worth):
    """The greatest sum of `worth`, a pair of numbers, over every one-to-one matching."""
    gold = list(set(gold))

    @cache
    def best(index, free):
        if index == len(gold):
            return 0, 0
        totals = [best(index + 1, free)]
        for span in free:
            if overlap(gold[index], span):
                ours, rest = worth(gold[index], span), best(index + 1, free - {span})
                totals.append((ours[0] + rest[0], ours[1] + rest[1]))
        return max(totals)

    return best(0, frozenset(predicted))


IS_CORRECT = {
    "strict": lambda g, p: g == p,
    "exact": lambda g, p: g[:2] == p[:2],
    "partial": lambda g, p: g[:2] == p[:2],
    "type": lambda g, p: g[2] == p[2],
}


def correct_and_paired(gold, predicted, mode):
    return best_matching(gold, predicted, lambda g, p: (IS_CORRECT[mode](g, p), 1))


def partial_credit(gold, predicted):
    return best_matching(gold, predicted, lambda g, p: (1 if g[:2] == p[:2] else 0.5, 0))[0]


def iou_pairs(gold, predicted, least, same_label):
    def worth(g, p):
        iou = overlap(g, p) / (g[1] - g[0] + p[1] - p[0] - overlap(g, p))
        return iou >= least and (g[2] == p[2] or not same_label), 0

    return best_matching(gold, predicted, worth)[0]


def visible(text, spans):
    """The positions in any of the spans that are not spaces."""
    return {i for start, end, *_ in spans for i in range(start, end) if not text[i].isspace()}
