"""Follows the guides: runs their commands and their code."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from spacy_ga_ensemble.cli.app import app

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks_of(page):
    return BLOCK.findall((ROOT / "docs" / page).read_text(encoding="utf-8"))


def run_commands(commands):
    for command in commands.replace("\\\n", "").splitlines():
        arguments = shlex.split(command.removeprefix("python -m spacy ga-ensemble"))
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output


@pytest.mark.skipif(not os.environ.get("NER_PRETRAINED"), reason="needs NER_PRETRAINED")
@pytest.mark.parametrize("page", ["adding-a-label.md", "combining-models.md"])
@pytest.mark.slow
def test_guide(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "assets", tmp_path / "assets")
    monkeypatch.chdir(tmp_path)
    blocks = dict(blocks_of(page))
    run_commands(blocks["sh"])
    exec(blocks["python"], {})


@pytest.mark.skipif(not os.environ.get("NER_PRETRAINED"), reason="needs NER_PRETRAINED")
@pytest.mark.slow
def test_starting_from_rules(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "assets", tmp_path / "assets")
    monkeypatch.chdir(tmp_path)
    blocks = blocks_of("starting-from-rules.md")
    for language, text in blocks:
        if language == "sh":
            run_commands(text)
    exec(dict(blocks)["python"], {})


def test_the_example_of_a_function_member():
    names = {}
    exec(dict(blocks_of("external-members.md"))["python"], names)
    assert names["nlp"].get_pipe("tickets").labels == ("TICKET",)
