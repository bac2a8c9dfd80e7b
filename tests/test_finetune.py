"""scripts/finetune.py, with a tiny encoder."""

import runpy

import transformers

import cascabel_metric as cm

from support import EXAMPLES, ROOT
from support.tiny_taggers import config_of, tokenizer_of


def test_it_trains_saves_and_stress_tests(tmp_path, capsys):
    encoder, output, gold = tmp_path / "encoder", tmp_path / "model", EXAMPLES / "gold.conll"
    transformers.set_seed(0)
    config = config_of("wordpiece", initializer_range=0.02, id2label=None)
    transformers.BertModel(config).save_pretrained(encoder)
    tokenizer_of("wordpiece").save_pretrained(encoder)

    arguments = (encoder, gold, gold, gold, "--output", output)
    main = runpy.run_path(ROOT / "scripts/finetune.py")["main"]
    main([*map(str, arguments), "--epochs", "15", "--learning-rate", "0.03"])

    printed = capsys.readouterr().out
    test = cm.Cascabel.from_conll(gold).test
    f1 = cm.Cascabel.from_dataset(cm.predict(output, test)).span_scores().f1
    assert f1 > 0.3
    assert f"{100 * f1:.2f}" in printed
    assert "swap_entities" in printed
