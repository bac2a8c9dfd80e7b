"""`predict`, against a plain forward pass over one sentence at a time."""

import copy
import json
import subprocess
import sys
from statistics import mean

import datasets
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import cascabel_metric as cm
from cascabel_metric import predict

from support.tiny_model import NAMES, SENTENCES
from support.tiny_taggers import (
    KINDS,
    MAX_LENGTH,
    config_of,
    dataset_of,
    model_of,
    plain_pass,
    plain_tags,
    tokenizer_of,
)

WORDS = [words for words, _ in SENTENCES]
LONG = [word for words in WORDS for word in words]


def tags(model, data=WORDS, **options):
    return list(predict(model, data, **options)["predictions"])


def capitals(sentences):
    return [["I-X" if word[:1].isupper() else "O" for word in words] for words in sentences]


def inputs_to(model):
    """A list that fills with the rows of ids that the model is run on."""
    rows = []
    model.register_forward_pre_hook(
        lambda _, __, inputs: rows.extend(inputs["input_ids"].tolist()), with_kwargs=True
    )
    return rows


@pytest.fixture(params=KINDS)
def pair(request):
    return model_of(request.param), tokenizer_of(request.param)


@pytest.fixture
def bert():
    return model_of("wordpiece"), tokenizer_of("wordpiece")


def test_a_model_from_the_hub():
    name = "dslim/bert-base-NER"
    sentences = [["Angela", "Merkel", "met", "Wojciechowski", "in", "New", "York"], *WORDS[:4]]
    model = transformers.AutoModelForTokenClassification.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    predicted = predict(name, sentences)
    assert list(predicted["predictions"]) == [plain_tags(model, tokenizer, s) for s in sentences]
    # The model puts B- on later subwords too, which must not split a word.
    spans = predicted[0]["predicted_spans"]
    assert [(span["text"], span["label"]) for span in spans] == [
        ("Angela Merkel", "PER"),
        ("Wojciechowski", "PER"),
        ("New York", "LOC"),
    ]
    plain = plain_pass(model, tokenizer, sentences[0])
    assert spans[0]["score"] == pytest.approx(mean([plain[0][1], plain[1][1]]), abs=1e-5)

    invisible = [["", "Angela", "\u200b", "Merkel", "\xad", "spoke"]]
    assert tags((model, tokenizer), invisible) == [["O", "B-PER", "I-PER", "I-PER", "O", "O"]]
    # The pipeline would stop at 510 subwords.
    (spans,) = predict(model, "It is so. " * 130 + "I saw Paris.", tokenizer)["predicted_spans"]
    assert [(span["start"], span["text"]) for span in spans] == [(1306, "Paris")]


@pytest.mark.parametrize("batch_size", [None, 1, 2])
def test_the_tags_are_those_of_a_plain_pass(pair, batch_size):
    expected = [plain_tags(*pair, words) for words in WORDS]
    assert len({tag for row in expected for tag in row}) > 2
    assert tags(pair, batch_size=batch_size) == expected


@pytest.mark.parametrize("name", ["FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"])
def test_real_tokenizers_as_they_load_by_default(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = model_of("bpe", vocab_size=len(tokenizer))
    rows = inputs_to(model)
    predict(model, [["Wojciechowski", "left", "北京", "!"]], tokenizer)
    assert rows == [tokenizer(" Wojciechowski left 北京 !")["input_ids"]]


def test_bpe_without_add_prefix_space():
    model, bare = model_of("bpe"), tokenizer_of("bpe", add_prefix_space=False)
    expected = [plain_tags(model, tokenizer_of("bpe"), words) for words in WORDS]
    assert tags((model, bare)) == expected != [plain_tags(model, bare, words) for words in WORDS]


def test_a_tokenizer_written_in_python():
    tokenizer = transformers.ByT5Tokenizer()
    model = model_of("wordpiece")
    rows = inputs_to(model)
    assert len(tags((model, tokenizer), [["Ada", "spoke"]])[0]) == 2
    assert rows == [tokenizer(" Ada spoke")["input_ids"]]


def test_every_form_of_model(bert, tmp_path):
    model, tokenizer = bert
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    pipeline = transformers.pipeline("token-classification", model, tokenizer=tokenizer)
    expected = tags(bert)
    assert tags(tmp_path) == tags(str(tmp_path)) == tags(pipeline) == expected
    assert tags(model, tokenizer=tokenizer) == tags(model, tokenizer=tmp_path) == expected


def test_windows_give_each_word_its_own_subwords_tag(pair):
    model, tokenizer = pair
    # Without positions or attention, a word has one tag wherever it stands.
    with torch.no_grad():
        model.base_model.embeddings.position_embeddings.weight.zero_()
        model.base_model.encoder.layer[0].attention.output.dense.weight.zero_()
    alone = {word: plain_tags(model, tokenizer, [word])[0] for word in set(LONG)}
    sentences = [LONG[:70], WORDS[0], LONG, LONG[5:]]
    for max_length in (None, 3, 4, 9):
        found = tags(pair, sentences, max_length=max_length)
        assert found == [[alone[word] for word in words] for words in sentences]


def test_a_word_is_read_in_the_window_where_it_has_most_context(bert):
    words = list("abcdefghik")
    rows = inputs_to(bert[0])
    (found,) = tags(bert, [words], max_length=10)
    assert sorted(map(len, rows)) == [6, 10]
    assert found == plain_tags(*bert, words[:8])[:7] + plain_tags(*bert, words[6:])[1:]


@pytest.mark.parametrize("kind", KINDS)
def test_the_models_own_limit_holds_when_the_tokenizer_states_none(kind):
    model = model_of(kind)
    rows = inputs_to(model)
    (found,) = tags((model, tokenizer_of(kind, max_length=None)), [["a"] * 200])
    assert (len(found), max(map(len, rows))) == (200, MAX_LENGTH)


def test_every_word_gets_a_tag(pair):
    sentences = [[], [""], ["\u200b", "Ada", "", "\xad", " "], ["a", "x." * 300, "New York"], []]
    assert list(map(len, tags(pair, sentences))) == list(map(len, sentences))
    assert tags(pair, [[], []]) == [[], []]
    assert tags(pair, dataset_of([])) == tags(pair, []) == []
    assert tags(pair, datasets.Dataset.from_dict({"text": ["a"]}).select([])) == []


def test_a_word_without_subwords_changes_no_other_tag(bert):
    (found,) = tags(bert, [[WORDS[0][0], "\u200b", *WORDS[0][1:]]])
    assert found[:1] + found[2:] == plain_tags(*bert, WORDS[0])


def test_equal_inputs_run_once_and_without_padding(bert):
    rows = inputs_to(bert[0])
    first, second, third, _ = tags(bert, [["a", ","], ["a,"], ["a", ","], ["a"]])
    assert sorted(map(len, rows)) == [3, 4]
    assert first == third
    assert second == first[:1]


def test_the_model_and_tokenizer_are_left_as_they_were(bert):
    model, tokenizer = bert
    expected = tags(bert)
    model.train()
    model.classifier.eval()
    tokenizer("a", truncation=True, padding="max_length", max_length=4)
    saved, weights = tokenizer.backend_tokenizer.to_str(), copy.deepcopy(model.state_dict())

    assert tags(bert) == expected
    halved, full = (predict(bert, WORDS, dtype=d)[0]["predicted_spans"] for d in ("bfloat16", None))
    assert halved != full
    assert (model.training, model.dropout.training) == (True, True)
    assert not model.classifier.training
    assert tokenizer.backend_tokenizer.to_str() == saved
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_is_used_when_there_is_one(bert):
    devices = set()
    bert[0].register_forward_hook(lambda _, __, output: devices.add(output.logits.device.type))
    on_gpu = tags(bert)
    assert (devices, bert[0].device.type) == ({"cuda"}, "cpu")
    assert on_gpu == tags(bert, device="cpu")


def test_a_function_gets_each_distinct_sentence_once():
    calls = []
    sentences = [["A", "b"], [], ["A b"], ["A", "b"], [""]]
    found = tags(lambda batch: calls.append(batch) or capitals(batch), sentences, batch_size=2)
    assert calls == [[["A", "b"], ["A b"]], [[""]]]
    assert found == capitals(sentences)


def test_a_function_loads_neither_torch_nor_transformers():
    code = (
        "import sys; from cascabel_metric import predict;"
        "predict(lambda sentences: [['O']], 'Hi');"
        "print({'torch', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_columns_order_and_format_stay():
    data = dataset_of().add_column("id", range(len(WORDS))).shuffle(0).select(range(5))
    predicted = predict(capitals, data.with_format("numpy", columns=["id"]))
    assert predicted.format["type"] == "numpy"
    assert set(predicted[0]) == {"id", "predictions", "predicted_spans"}
    plain = predicted.with_format(None)
    assert plain.select_columns(data.column_names).to_dict() == data.to_dict()
    assert plain.features["ner_tags"] == data.features["ner_tags"]
    assert list(plain["predictions"]) == capitals(data["tokens"])


def test_splits_save_load_and_score(bert, tmp_path):
    splits = datasets.DatasetDict(train=dataset_of(SENTENCES[:3]), test=dataset_of())
    predict(bert, splits).save_to_disk(tmp_path)
    loaded = datasets.load_from_disk(tmp_path)
    from_tags = cm.Cascabel.from_dataset(loaded).span_scores()
    assert from_tags == cm.Cascabel.from_dataset(loaded, prediction="predicted_spans").span_scores()
    assert from_tags.fp > 0


def test_a_changed_model_is_never_answered_from_the_cache(bert, tmp_path):
    dataset_of().save_to_disk(tmp_path)
    before = predict(bert, datasets.load_from_disk(tmp_path))
    bert[0].classifier.bias.data[NAMES.index("O")] = 1000
    for data in (datasets.load_from_disk(tmp_path), before):
        after = predict(bert, data)
        assert after.column_names == before.column_names
        counts = [
            sum(each.map(lambda row: {"n": len(row["predicted_spans"])})["n"])
            for each in (before, after)
        ]
        assert counts[0] > counts[1] == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Dr. O'Neil,\u00a0B2B", "Dr . O ' Neil , B2B"),
        ("我在Google工作。", "我 在 Google 工 作 。"),
        ("ソニー2台", "ソ ニ ー 2 台"),
        ("ที่ไทย", "ที่ ไ ท ย"),
        ("हिन्दी 서울에", "हिन्दी 서울에"),
        ("cafe\u0301s co\xadop\u200bend 👍🏽!", "cafe\u0301s co\xadop end 👍🏽 !"),
        ("\u0301a \t\n", "\u0301 a"),
        ("", ""),
    ],
)
def test_how_raw_text_is_split(text, words):
    assert list(predict(capitals, ["a", text, "b"])["predicted_tokens"])[1] == words.split()


@given(st.lists(st.text("Aa1 .\n北😀\u0301"), min_size=1, max_size=3))
def test_raw_text_gives_character_offsets(texts):
    for text, row in zip(texts, predict(capitals, texts), strict=True):
        assert "".join(row["predicted_tokens"]) == "".join(text.split())
        marked = [word for word in row["predicted_tokens"] if word[0] == "A"]
        spans = row["predicted_spans"]
        assert [span["text"] for span in spans] == [text[s["start"] : s["end"]] for s in spans]
        assert "".join("".join(span["text"].split()) for span in spans) == "".join(marked)


def test_tokens_come_before_text_unless_it_is_named():
    data = datasets.Dataset.from_dict({"tokens": [["to", "Rome"]], "text": ["to Rome"]})
    by_token, by_character = predict(capitals, data), predict(capitals, data, text_column="text")
    assert by_token[0]["predicted_spans"][0]["start"] == 1
    assert by_character[0]["predicted_spans"][0]["start"] == 3
    assert predict(capitals, data["text"])[0].items() <= by_character[0].items()


def test_a_model_with_ids_alone_needs_their_names(bert):
    unnamed = model_of("wordpiece", id2label={i: f"LABEL_{i}" for i in range(len(NAMES))}), bert[1]
    with pytest.raises(cm.InputError, match="label_names"):
        tags(unnamed)
    assert tags(unnamed, label_names=NAMES) == tags(unnamed, dataset_of()) == tags(bert)


@pytest.mark.parametrize(
    ("head", "message"),
    [("MaskedLM", "no weights for 'classifier"), ("SequenceClassification", "not a trained token")],
)
def test_another_kind_of_model_is_refused(head, message, bert, tmp_path):
    model = getattr(transformers, f"BertFor{head}")(config_of("wordpiece"))
    model.save_pretrained(tmp_path)
    bert[1].save_pretrained(tmp_path)
    with pytest.raises(cm.InputError, match=message):
        tags(tmp_path)
    with pytest.raises(cm.InputError, match="does not give a tag for each token"):
        tags((model, bert[1]))


def test_a_folder_that_cannot_be_used(bert, tmp_path):
    for folder in (tmp_path, tmp_path / "absent"):
        with pytest.raises(cm.InputError, match="cannot be loaded"):
            tags(folder)
    bert[0].save_pretrained(tmp_path)
    with pytest.raises(cm.InputError, match="has no vocabulary"):
        tags(tmp_path)


def test_a_models_own_code_is_not_run_unasked(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModelForTokenClassification": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(cm.InputError, match="trust_remote_code=True"):
        tags(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "int8"}, "must be one of float32, bfloat16"),
        ({"device": "abacus"}, "device='cpu'"),
        ({"batch_size": 0}, "at least 1"),
        ({"max_length": 2}, "room for a word"),
        ({"max_length": 65}, "at most 64"),
        ({"tokens_column": "words"}, "no column 'words', only 'tokens'"),
        ({"text_column": "tokens"}, r"dataset\['tokens'\]\[0\] is \[.*not a text"),
    ],
)
def test_bad_options(bert, options, message):
    with pytest.raises(cm.InputError, match=message):
        tags(bert, dataset_of(), **options)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (lambda _: [], [["a"]], "given 1 sentence but returned 0"),
        (lambda _: [["O"]], [["a", "b"]], r"1 tag for the 2 words of \['a', 'b'\]"),
        (lambda _: ["O"], [["a"]], "not a list"),
        (lambda _: [[-100]], [["a"]], "one tag for each word"),
        (7, [["a"]], "Give a Hub name"),
        (model_of("bpe"), [["a"]], "without its tokenizer"),
        ((model_of("bpe", vocab_size=5), tokenizer_of("bpe")), [["a"]], "only 5 subwords"),
        (capitals, ["a", ["b"]], "a list of texts"),
        (capitals, [["a", None]], r"\[0\]\[1\] is None"),
        (capitals, datasets.Dataset.from_dict({"text": ["a", None]}), r"\[1\] is None"),
    ],
)
def test_bad_input(model, data, message):
    with pytest.raises(cm.InputError, match=message):
        predict(model, data)
