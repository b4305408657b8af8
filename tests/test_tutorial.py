"""Types the tutorial's commands, and compares what they print with the page."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from typer.testing import CliRunner

from spacy_ga_ensemble import read_corpus
from spacy_ga_ensemble.cli import app

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "tutorial.md").read_text("utf8")
USING, SHIPPING = PAGE.split("## 6. Ship it")
OURS = ["python", "-m", "spacy", "ga-ensemble"]

pytestmark = pytest.mark.slow


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def steps(text):
    """Each command's words, and the lines that the page shows under it."""
    for step in re.split(r"(?m)^\$ ", "".join(blocks(text, "console")))[1:]:
        command, *shown = step.splitlines()
        yield shlex.split(command), [line for line in shown if line != "..."]


def run(words, env=None):
    if words[:4] == OURS:
        result = CliRunner().invoke(app, words[4:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout
    program = sys.executable if words[0] == "python" else words[0]
    result = subprocess.run(
        [program, *words[1:]], env=env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def shape(line):
    """Processors round differently, so a model's figures are not compared."""
    return re.sub(r"\d[\d.]*|-+", "#", line).split()


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    for part in ("sample", "tutorial"):
        shutil.copytree(ROOT / "assets" / part, folder / "assets" / part)
    with chdir(folder):
        return folder, [(shown, run(words)) for words, shown in steps(USING)]


def test_each_command_prints_what_the_page_shows(followed):
    _, outputs = followed
    assert len(outputs) == USING.count("\n$ ")
    for shown, printed in outputs:
        remaining = map(shape, printed.splitlines())
        for line in shown:
            assert shape(line) in remaining, f"{line!r} is not in:\n{printed}"


def test_the_review_restores_the_sample_s_labels(followed):
    folder, _ = followed
    doubtful = (folder / "doubtful.jsonl").read_text("utf8")
    assert "'Mensah' as PER" in doubtful
    mended = read_corpus(folder / "labelled", lang="en").counts.entities
    assert mended == read_corpus(ROOT / "assets/sample/train.conll").counts.entities


def test_the_wheel_installs_and_tags(followed, tmp_path):
    # Offline, and into a folder of its own.
    env = os.environ | {
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
        "PIP_TARGET": str(tmp_path),
        "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
    }
    with chdir(followed[0]):
        for words, _ in steps(SHIPPING):
            run(words, env)
        printed = run(["python", "-c", *blocks(SHIPPING, "python")], env)
    assert [printed] == blocks(SHIPPING, "text")
