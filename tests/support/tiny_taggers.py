"""Untrained one-layer models over tokenizers of three kinds, and the plain way to run them."""

from collections import Counter
from functools import cache
from string import ascii_lowercase

import datasets
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForTokenClassification, PreTrainedTokenizerFast

from cascabel_metric import predict

from support.tiny_model import NAMES, SENTENCES

WORDS = [words for words, _ in SENTENCES]
KINDS = ("wordpiece", "bpe", "sentencepiece")
MAX_LENGTH = 64
_SPECIALS = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}


def dataset_of(sentences=SENTENCES):
    """With a ClassLabel, as on the Hub."""
    features = {
        "tokens": datasets.List(datasets.Value("string")),
        "ner_tags": datasets.List(datasets.ClassLabel(names=NAMES)),
    }
    columns = {"tokens": [s[0] for s in sentences], "ner_tags": [s[1] for s in sentences]}
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def tokenizer_of(kind, add_prefix_space=True, max_length=MAX_LENGTH):
    backend = Tokenizer.from_str(_serialized(kind))
    if kind == "bpe":
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=add_prefix_space)
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_max_length=max_length,
        add_prefix_space=add_prefix_space,
        **_SPECIALS,
    )


@cache
def _serialized(kind):
    """With so small a vocabulary that many words have several subwords."""
    specials = list(_SPECIALS.values())
    words = [word for sentence, _ in SENTENCES for word in sentence]
    letters = sorted({*"".join(words), *ascii_lowercase})
    common = [word for word, _ in Counter(words).most_common(100) if len(word) > 1]
    # The WordPiece and Unigram trainers give other ids on each run, so these two are listed.
    if kind == "wordpiece":
        pieces = [*specials, *letters, *(f"##{letter}" for letter in letters), *common]
        vocabulary = {piece: id_ for id_, piece in enumerate(pieces)}
        backend = Tokenizer(models.WordPiece(vocabulary, unk_token="<unk>"))
        backend.normalizer = normalizers.BertNormalizer(lowercase=False)
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    elif kind == "sentencepiece":
        pieces = [*specials, "▁", *letters, *(f"▁{word}" for word in common)]
        backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
        backend.pre_tokenizer = pre_tokenizers.Metaspace()
    else:
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer = pre_tokenizers.ByteLevel()
        trainer = trainers.BpeTrainer(
            vocab_size=450,
            special_tokens=specials,
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        backend.train_from_iterator([" ".join(words)], trainer)
    backend.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    return backend.to_str()


def config_of(kind, **changes):
    is_bert = kind == "wordpiece"
    settings = {
        "vocab_size": 450,
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "initializer_range": 0.5,  # wide, so that a word's tag depends on its neighbours
        "pad_token_id": 1,
        "max_position_embeddings": MAX_LENGTH if is_bert else MAX_LENGTH + 2,
        "id2label": dict(enumerate(NAMES)),
    }
    return AutoConfig.for_model("bert" if is_bert else "roberta", **settings | changes)


def model_of(kind, **changes):
    torch.manual_seed(0)
    return AutoModelForTokenClassification.from_config(config_of(kind, **changes)).eval()


def plain_pass(model, tokenizer, words):
    """The tag and probability of each word that has a subword, by its index."""
    encoded = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    with torch.no_grad():
        probability, best = model(**encoded).logits[0].softmax(-1).max(-1)
    found = {}
    for position, word in enumerate(encoded.word_ids()):
        if word is not None:
            tag = model.config.id2label[int(best[position])]
            found.setdefault(word, (tag, float(probability[position])))
    return found


def plain_tags(model, tokenizer, words):
    return [tag for tag, _ in plain_pass(model, tokenizer, words).values()]


def tags(model, data=WORDS, **options):
    return list(predict(model, data, **options)["predictions"])


def capitals(sentences):
    return [["I-X" if word[:1].isupper() else "O" for word in words] for words in sentences]
