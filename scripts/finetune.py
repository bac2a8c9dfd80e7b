"""Fine-tunes a token classifier, scores it by word, and stress-tests it.

python scripts/finetune.py google-bert/bert-base-cased train.conll dev.conll test.conll
"""

import argparse

from datasets import DatasetDict
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
    set_seed,
)

import cascabel_metric as cm


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a pretrained encoder: a name on the Hub, or a folder")
    for split in ("train", "validation", "test"):
        parser.add_argument(split, help="a file in any format that cm.read takes")
    parser.add_argument("--output", default="finetuned", help="the folder for the model")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--learning-rate", type=float, default=5e-5)
    arguments = parser.parse_args(argv)

    files = {"train": arguments.train, "validation": arguments.validation, "test": arguments.test}
    data = DatasetDict({split: cm.read(path) for split, path in files.items()})
    names = sorted({tag for split in data.values() for tags in split["ner_tags"] for tag in tags})

    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    model = AutoModelForTokenClassification.from_pretrained(
        arguments.model,
        id2label=dict(enumerate(names)),
        label2id={name: id_ for id_, name in enumerate(names)},
        ignore_mismatched_sizes=True,  # a head for other labels is replaced
    )
    tokenized = cm.tokenize_and_align(data, tokenizer, label_names=names)
    trainer = Trainer(
        model,
        TrainingArguments(
            arguments.output,
            num_train_epochs=arguments.epochs,
            learning_rate=arguments.learning_rate,
            eval_strategy="epoch",
            save_strategy="best",
            save_only_model=True,
            load_best_model_at_end=True,
            metric_for_best_model="f1",
            report_to="none",
        ),
        data_collator=DataCollatorForTokenClassification(tokenizer),
        train_dataset=tokenized["train"],
        eval_dataset=tokenized["validation"],
        processing_class=tokenizer,
        compute_metrics=cm.compute_metrics(names),
    )
    trainer.train()
    trainer.save_model()

    output = trainer.predict(tokenized["test"])
    print(cm.Cascabel.from_predictions(output, data, label_names=names).summary())
    print(cm.stress_test((model, tokenizer), data["test"]).summary())


if __name__ == "__main__":
    main()
