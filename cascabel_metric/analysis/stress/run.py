"""`stress_test`: runs a model on perturbed splits, to find the surface cues that it leans on."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from cascabel_metric.analysis.stress.result import StressTest
from cascabel_metric.analysis.stress.trials import run_trials
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.attributes.describer import Describer, Training
from cascabel_metric.core.errors import InputError
from cascabel_metric.core.options import Options
from cascabel_metric.core.resampling import RESAMPLES, check_resampling
from cascabel_metric.formats.dataset import is_instance
from cascabel_metric.stress.gold import GoldReader
from cascabel_metric.stress.suite import ORIGINAL, Suite, recipes_of
from cascabel_metric.stress.taggers import RUN_OPTIONS, load_tagger
from cascabel_metric.stress.variant import Variant


def stress_test(
    model: Any,
    dataset: Any,
    perturbations: Any = None,
    *,
    training: Any = None,
    tokenizer: Any = None,
    seed: int = 0,
    resamples: int = RESAMPLES,
    tokens_column: str = "tokens",
    tags_column: str | None = None,
    **options: Any,
) -> StressTest:
    """Scores a model on a dataset and on each perturbation of it.

    The model is anything that `predict` takes. The dataset and the perturbations are as for
    `perturb`, whose result may also be given in their place. Other options are those of `score`
    and of `predict`.
    """
    check_resampling(resamples, seed)
    run_options = {name: options.pop(name) for name in options.keys() & RUN_OPTIONS}
    reader = GoldReader(Options.parse(options), tokens_column, tags_column)
    if is_instance(dataset, "DatasetDict") and ORIGINAL in dataset:
        _refuse_perturbing_again(perturbations, training)
        test, trained = reader.read(dataset[ORIGINAL], ORIGINAL), None
        variants = {
            name: reader.read(split, name).original.traced_to(test.original, name)
            for name, split in dataset.items()
            if name != ORIGINAL
        }
    else:
        test, trained = reader.read_test_and_training(dataset, training)
        suite, recipes = Suite(trained, seed), recipes_of(perturbations)
        variants = {name: suite.variant(name, recipe, test) for name, recipe in recipes.items()}
    known = Training(trained.corpus, trained.all_spans) if trained else None
    testbed = Testbed(
        reader.options,
        test.split,
        trained,
        Describer(known),
        resamples=int(resamples),
        seed=int(seed),
    )
    trials = run_trials(load_tagger(model, tokenizer, **run_options), testbed, variants)
    return StressTest(testbed, trials)


def stress_testbed(
    model: Any,
    testbed: Testbed,
    perturbations: Iterable[str] | None = None,
    **run_options: Any,
) -> StressTest:
    """`stress_test` for splits that are already read, so that places are their files'."""
    suite, original = Suite(testbed.training, testbed.seed), Variant.of(testbed.test)
    variants = {name: suite.apply(name, original) for name in recipes_of(perturbations)}
    trials = run_trials(load_tagger(model, **run_options), testbed, variants)
    return StressTest(replace(testbed, shape=None), trials)


def _refuse_perturbing_again(perturbations: Any, training: Any) -> None:
    if perturbations is not None or training is not None:
        raise InputError(
            f"The dataset has a split {ORIGINAL!r}, so its others are taken as the perturbations. "
            f"Leave out perturbations and training, or pass dataset[{ORIGINAL!r}]."
        )
