"""An argument of the wrong kind gets an error that says which kind it is."""

import json
import shlex

import pytest
import spacy

from tests.cli.test_combine import run

WEIGHTS = {"format": "vote weights", "version": 1}
FILES = {
    "gold.conll": "Ada B-PER\nleft O\n",
    "names.txt": "Ada\nOslo\n",
    "entities.csv": "id,start,end,label,text,score\n1,0,3,PER,Ada,0.9\n",
    "weights.json": json.dumps(WEIGHTS),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed_up")
    spacy.blank("xx").to_disk(folder / "model")
    for name, content in FILES.items():
        (folder / name).write_text(content)
    return folder


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("tag names.txt model", "names.txt: this is a file. Give a pipeline first"),
        ("tag weights.json names.txt", "these are weights, not a pipeline"),
        ("evaluate weights.json gold.conll", "these are weights, not a pipeline"),
        ("audit gold.conll model -o out", "Give a pipeline first"),
        ("correct model gold.conll -o out", "model: this is a pipeline"),
        ("vote model gold.conll a=gold.conll -o out", "To run a pipeline, use `tag`"),
        ("vote gold.conll a=entities.csv -o out", "entities without their texts"),
        ("combine gold.conll a=gold.conll --member-map a={ -o out", "--member-map:1"),
        ("train gold.conll --member names.txt -o out", "use --gazetteer"),
        ("train gold.conll --encoder model -o out", "model is a spaCy pipeline"),
    ],
)
def test_the_error_names_the_mix_up(command, message, folder, monkeypatch):
    monkeypatch.chdir(folder)
    result = run(*shlex.split(command))
    assert result.exit_code == 1
    assert message in result.output
    assert not (folder / "out").exists()


def test_encoder_layers_without_an_encoder():
    assert "is ignored" in run("train", "--print-config", "--encoder-layers=3").output
