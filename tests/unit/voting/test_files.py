import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from spacy_ga_ensemble import EnsembleError
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.voting.search import SearchResult, learn_vote
from spacy_ga_ensemble.voting.settings import SearchSettings
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.weights_file import (
    dump_weights,
    load_weights,
    parse_weights,
)
from tests.unit.voting.tables import noisy_table, specialists

TABLE = specialists(60)
STORED = Path(__file__).with_name("stored")


@pytest.fixture(scope="module", params=["class-f1", "logistic", "svm", "no-gold"])
def result(request):
    return learn_vote(TABLE, SearchSettings(strategy=request.param, fallback=False))


def test_table_round_trip(tmp_path):
    first = TABLE.members[0]
    scores = np.linspace(0, 1, len(first.spans), dtype=np.float32)
    scored = replace(first, spans=replace(first.spans, scores=scores), fit_seconds=2)
    table = replace(TABLE, members=(scored, *TABLE.members[1:]))
    table.save(tmp_path / "table")
    loaded = VoteTable.load(tmp_path / "table")
    assert (
        loaded.fingerprint() == table.fingerprint() != specialists(60, 1).fingerprint()
    )
    assert loaded.members[0].spans.scores.tolist() == scores.tolist()
    assert (loaded.members[0].fit_seconds, loaded.dev_fold) == (2, None)
    assert loaded.folds.tolist() == table.folds.tolist()


def test_dev_sentences_are_one_more_fold():
    dev = specialists(20, seed=1)
    joined = TABLE.with_dev(dev)
    assert joined.folds[60:].tolist() == [joined.dev_fold] * 20 == [3] * 20
    assert joined.select(joined.dev_sentences).fingerprint() == dev.fingerprint()


def test_damaged_tables_are_refused(tmp_path):
    path = tmp_path / "table"
    table = noisy_table({"a": 0.1}, 10)
    table.members[0].spans.rows[-1, 1] = 10_000
    table.save(path)
    with pytest.raises(EnsembleError, match=r"table.*out of range"):
        VoteTable.load(path)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(EnsembleError, match="truncated"):
        VoteTable.load(path)


def test_weights_round_trip(result):
    data = dump_weights(result.weights)
    loaded = parse_weights(data, "w.json")
    before, after = (
        each.vote(TABLE.spans, TABLE.corpus.text) for each in (result.weights, loaded)
    )
    assert list(before) == list(after)
    assert before.scores.tolist() == after.scores.tolist()
    assert dump_weights(loaded) == data
    assert SearchResult.of(loaded).members == result.members


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.update(version=99), "Upgrade"),
        (lambda s: s.update(format="other"), "not a vote weights file"),
        (lambda s: s.update(threshold=2), "threshold"),
        (lambda s: s.update(cues={"weather": 1}), "no cue 'weather'"),
        (lambda s: s.update(cues={"other label": "1"}), "not a number"),
        (lambda s: s.update(min_votes=4), "min_votes"),
        (lambda s: s["members"]["loc"]["weights"].pop("PER"), "no weight for PER"),
        (lambda s: s["members"]["loc"]["weights"].update(GPE=1), "lacks: GPE"),
        (lambda s: s["members"]["loc"]["weights"].update(O=-1), "negative"),
        (lambda s: s["members"]["loc"]["weights"].update(O="1"), "not a number"),
        (lambda s: s["members"]["loc"]["weights"].update(O=np.nan), "not a number"),
    ],
)
def test_bad_edits_are_named(change, message):
    state = json.loads(
        dump_weights(learn_vote(TABLE, SearchSettings(strategy="f1")).weights)
    )
    change(state)
    with pytest.raises(EnsembleError, match=rf"w\.json: .*{message}"):
        parse_weights(json.dumps(state).encode(), "w.json")


def test_a_syntax_error_names_its_line():
    with pytest.raises(EnsembleError, match=r"w\.json:3"):
        parse_weights(b'{\n"a": 1,\n"b" 2}', "w.json")


def test_any_changed_value_gives_a_vote_or_our_error(result):
    rng, refused = random.Random(0), 0
    for _ in range(150):
        state = holder = json.loads(dump_weights(result.weights))
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else [0, -1])
            inner = holder[key]
            if not (inner and isinstance(inner, dict | list)) or rng.random() < 0.3:
                break
            holder = inner
        holder[key] = rng.choice([None, [], {}, "x", -1, 1e400, [[]], 10**400, True])
        try:
            weights = parse_weights(json.dumps(state).encode(), "w.json")
        except EnsembleError:
            refused += 1
        else:
            assert np.isfinite(
                weights.vote(TABLE.spans, TABLE.corpus.text).scores
            ).all()
    assert refused > 30


@pytest.mark.parametrize(
    ("strategy", "count", "confidence"),
    [("ga", 38, 30.59), ("logistic", 39, 28.07), ("svm", 36, 30.67)],
)
def test_files_of_version_1_still_vote_as_they_did(strategy, count, confidence):
    table = VoteTable.load(STORED / "table-1.zip")
    weights = load_weights(STORED / f"weights-1-{strategy}.json")
    assert weights.table == table.fingerprint()
    entities = weights.vote(table.spans, table.corpus.text)
    assert len(entities) == count
    assert entities.scores.sum() == pytest.approx(confidence, abs=0.01)


def test_the_short_weights_file_in_the_docs_is_valid():
    page = Path(__file__).parents[3] / "docs" / "combining-outputs.md"
    example = page.read_text().split("```json")[1].split("```")[0]
    spans = {
        "crf": Spans.from_triples([(0, 1, "PER")]),
        "rules": Spans.from_triples([(2, 3, "GPE")]),
    }
    entities = parse_weights(example.encode(), page).vote(spans, TABLE.corpus.text)
    assert list(entities) == [(0, 1, "PER"), (2, 3, "LOC")]
