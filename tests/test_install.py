"""The package, installed as users install it and used outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from support import EXAMPLES, ROOT

USE = """
import sys, evaluate, cascabel_metric as cm
assert cm.METRIC_PATH.startswith(sys.argv[1])
metric = evaluate.load(cm.METRIC_PATH)
print(metric.compute(predictions=[["B-X"]], references=[["B-X"]])["strict_f1"])
"""


def run(*line, **options):
    return subprocess.run(
        list(map(str, line)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    for words in (
        "init -q",
        "add .",
        "-c user.name=test -c user.email=test@example.org commit -qm test",
    ):
        run("git", *words.split(), cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_package_works_elsewhere(package, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "cascabel_metric", source / "cascabel_metric")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    flags = ("-q", "--no-deps", "--no-index", "--no-build-isolation", "--target", site)
    run(sys.executable, "-m", "pip", "install", *flags, package(source))
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert (site / "cascabel_metric/py.typed").exists()
    assert run(sys.executable, "-c", USE, site, **elsewhere) == "1.0\n"
    assert "65.88" in run(
        site / "bin/cascabel", EXAMPLES / "gold.conll", EXAMPLES / "baseline.conll", **elsewhere
    )
