import shutil
from dataclasses import replace
from unittest.mock import Mock

import pytest
import spacy
from spacy.cli import app
from typer.testing import CliRunner

import spacy_ga_ensemble
import spacy_ga_ensemble.cli
from spacy_ga_ensemble.voting.table import TABLE_FILE, VoteTable, work_folder
from tests.unit.voting.tables import QUICK, noisy_table

# The good ruler never errs.
pytestmark = pytest.mark.filterwarnings("ignore:.*probably trained on it")


def run(*arguments):
    return CliRunner().invoke(app, ["ga-ensemble", "evolve", *map(str, arguments)])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def model(tmp_path):
    """A vote over three rulers, of which only one is any good."""
    nlp, table = (
        spacy.blank("xx"),
        noisy_table({"good": 0, "bad": 1, "worse": 1}, 150),
    )
    for name in table.names:
        ruler = nlp.add_pipe("span_ruler", name, config={"spans_key": name})
        ruler.add_patterns([{"pattern": name, "label": "PER"}])
    config = {"members": list(table.names), "parameters": QUICK}
    table = replace(table, members=[replace(m, is_rules=True) for m in table.members])
    nlp.add_pipe("weighted_vote_ner", "vote", config=config).fit(table)
    nlp.to_disk(tmp_path / "model")
    table.save(tmp_path / "model.work" / TABLE_FILE)
    return tmp_path / "model"


def test_without_options_it_repeats_training(trained, tmp_path):
    copy = shutil.copytree(trained.output, tmp_path / "copy")
    before = contents(copy)
    result = run(copy, "--work-dir", work_folder(trained.output))
    assert trained.search.reason in result.output
    assert contents(copy) == before


def test_options_change_the_weights_and_nothing_else(model):
    before = contents(model)
    result = run(model, "--strategy", "svm", "--no-fallback", "--threshold", 0.7)
    assert result.exit_code == 0, result.output
    changed = [
        path.name for path, data in contents(model).items() if data != before[path]
    ]
    assert changed == ["weights.json"]
    vote = spacy.load(model).get_pipe("vote")
    assert (vote.threshold, vote.weights.electorate.rule) == (0.7, "token")


def test_pruned_members_stop_running_until_they_are_needed(model):
    assert spacy_ga_ensemble.evolve(model, prune=True).pruned == ("bad", "worse")
    nlp = spacy.load(model)
    assert nlp.pipe_names == ["good", "vote"]
    assert [ent.text for ent in nlp("good bad").ents] == ["good"]
    spacy_ga_ensemble.evolve(model, strategy="majority")
    assert spacy.load(model).pipe_names == ["good", "bad", "worse", "vote"]


def test_a_full_disk_leaves_the_pipeline_as_it_was(model, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    before = contents(model)
    monkeypatch.setattr("os.fsync", fail)
    assert "No space left" in run(model, "--prune").output
    assert contents(model) == before


@pytest.mark.slow
@pytest.mark.parametrize("prune", [True, False])
def test_a_kill_at_any_write_leaves_the_earlier_vote_or_the_new(
    model, tmp_path, monkeypatch, prune
):
    def vote_of(folder):
        nlp = spacy.load(folder)
        weights = nlp.get_pipe("vote").weights
        assert set(weights.electorate.names) <= set(nlp.pipe_names)
        return weights.electorate.names, weights.threshold

    def evolve(folder):
        options = {"strategy": "f1", "prune": prune, "threshold": 0.7}
        spacy_ga_ensemble.evolve(folder, work_dir=work_folder(model), **options)

    spacy_ga_ensemble.evolve(model, strategy="f1", prune=not prune)
    spacy.load(model, config={"components.vote.threshold": 0.2}).config.to_disk(
        model / "config.cfg"
    )
    whole = shutil.copytree(model, tmp_path / "whole")
    evolve(whole)
    seen = set()
    for writes in range(5):
        copy = shutil.copytree(model, tmp_path / str(writes))
        with monkeypatch.context() as patch:
            patch.setattr("os.fsync", Mock(side_effect=[None] * writes + [SystemExit]))
            with pytest.raises(SystemExit):
                evolve(copy)
        seen.add(vote_of(copy))
        evolve(copy)
        assert vote_of(copy) == vote_of(whole)
        assert (copy / "meta.json").read_text() == (whole / "meta.json").read_text()
    assert vote_of(model) in seen
    assert seen <= {vote_of(model), vote_of(whole)}


def test_mistakes_get_a_message_and_change_nothing(model, tmp_path):
    before = contents(model)
    table = VoteTable.load(work_folder(model) / TABLE_FILE)
    replace(table, members=table.members[:2]).save(tmp_path / "other" / TABLE_FILE)
    for arguments, message in [
        ([model, "--work-dir", tmp_path / "other"], "does not belong"),
        ([model, "--work-dir", tmp_path], "no vote table"),
        ([model, "--beta", -1], "beta must"),
        ([tmp_path], "not a pipeline's folder"),
    ]:
        result = run(*arguments)
        assert (result.exit_code, type(result.exception)) == (1, SystemExit)
        assert message in result.output
    assert contents(model) == before
