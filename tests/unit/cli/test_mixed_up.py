"""An argument of the wrong kind gets an error that says which kind it is."""

import json
import shlex

import pytest
import spacy

import spacy_ga_ensemble as ensemble
from spacy_ga_ensemble.training.config import config_text
from spacy_ga_ensemble.training.plan import TrainPlan
from tests.unit.cli.test_combine import run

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
        ("train gold.conll --member names.txt -o out", "as in PER=names.txt"),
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


class Frame:
    """Like pandas's, it yields the names of its columns."""

    columns = ("id", "text")

    def __iter__(self):
        return iter(self.columns)


@pytest.mark.parametrize("texts", [{"text": "Ada left."}, Frame()])
def test_one_record_or_a_table_is_not_taken_for_its_keys(texts, tmp_path):
    for function in (ensemble.tag, ensemble.suggest):
        with pytest.raises(ensemble.EnsembleError, match="list of strings or records"):
            function(spacy.blank("xx"), texts, tmp_path / "out.jsonl")


def test_objects_where_paths_or_names_are_needed(folder):
    nlp, gold = spacy.blank("xx"), folder / "gold.conll"
    for function in (ensemble.audit, ensemble.evolve):
        with pytest.raises(ensemble.EnsembleError, match="not a loaded one"):
            function(nlp)
    with pytest.raises(ensemble.EnsembleError, match="systems by name"):
        ensemble.vote(None, gold, [gold], folder / "out")


def test_a_column_s_number_may_be_an_int(tmp_path):
    (table := tmp_path / "texts.csv").write_text("7,Ada left.\n")
    ensemble.tag(spacy.blank("xx"), table, tmp_path / "out.jsonl", text_column=2)
    assert json.loads((tmp_path / "out.jsonl").read_text())["text"] == "Ada left."


def test_one_word_list_and_one_feature_need_no_list(folder):
    names = str(folder / "names.txt")
    config = config_text(TrainPlan([], "out", gazetteers=names, features="digits"))
    assert "names.txt" in config and '"digits"' in config
