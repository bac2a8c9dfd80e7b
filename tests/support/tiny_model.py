"""A one-layer BERT over the example's words, which trains in a second."""

import datasets
import torch
from transformers import BertConfig, BertForTokenClassification

from support import EXAMPLES, sentences_of

SENTENCES = sentences_of(EXAMPLES / "gold.conll")
NAMES = sorted({tag for _, tags in SENTENCES for tag in tags})
WORDS = sorted({word for words, _ in SENTENCES for word in words})
DATA = datasets.Dataset.from_list(
    [
        {
            "input_ids": [1, *(2 + WORDS.index(word) for word in words)],
            "labels": [-100, *map(NAMES.index, tags)],
        }
        for words, tags in SENTENCES
    ]
)


def collate(rows):
    def padded(key, value):
        tensors = [torch.tensor(row[key]) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value)

    ids = padded("input_ids", 0)
    return {"input_ids": ids, "attention_mask": ids > 0, "labels": padded("labels", -100)}


def untrained():
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(WORDS) + 2,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        id2label=dict(enumerate(NAMES)),
    )
    return BertForTokenClassification(config)
