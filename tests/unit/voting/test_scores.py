"""Votes whose members give probabilities."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest

from spacy_ga_ensemble import EnsembleError
from spacy_ga_ensemble.core.scoring import among
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.voting.search import learn_vote
from spacy_ga_ensemble.voting.settings import SearchSettings
from spacy_ga_ensemble.voting.weights_file import dump_weights, parse_weights
from tests.unit.voting.tables import LABELS, QUICK, gold_triples, table_of

SETTINGS = SearchSettings(parameters=QUICK)


def scored_table(sentences, seed, *, fitted=True):
    """Each candidate is right with a chance of its own, which members roughly know."""
    rng, noise = random.Random(seed), np.random.default_rng(seed)
    candidates = Spans.from_triples(gold_triples(sentences, rng), LABELS)
    chances = noise.random(len(candidates))
    gold = candidates.take(noise.random(len(candidates)) < chances)
    members = {}
    for name in "abc":
        scores = (chances + noise.normal(0, 0.15, len(chances))).clip(0, 1)
        scored = replace(candidates, scores=scores.astype(np.float32))
        members[name] = scored.take(scores > 0.2)
    table = table_of(list(gold), members, sentences)
    votes = (replace(each, fit_seconds=float(fitted)) for each in table.members)
    return replace(table, members=tuple(votes))


def squared_error(weights, table):
    found = weights.with_threshold(0).vote(table.spans, table.corpus.text)
    return np.mean((found.scores - among(found.rows, table.corpus.entities.rows)) ** 2)


def test_the_scores_of_our_taggers_make_up_for_little_gold():
    test = scored_table(1000, 99)
    errors = {
        fitted: np.mean(
            [
                squared_error(learn_vote(table, SETTINGS).weights, test)
                for table in (scored_table(15, s, fitted=fitted) for s in range(4))
            ]
        )
        for fitted in (True, False)
    }
    assert errors[True] < errors[False]


def overconfidence(table):
    """The mean confidence less the precision, on the table's own text."""
    found = learn_vote(table, SETTINGS).weights.vote(table.spans, table.corpus.text)
    return found.scores.mean() - among(found.rows, table.corpus.entities.rows).mean()


def test_confidence_rises_where_the_saved_taggers_learned_more_than_those_that_voted():
    ours, outside = (scored_table(3000, 0, fitted=each) for each in (True, False))
    assert 0.03 < overconfidence(ours) < 0.07
    assert abs(overconfidence(outside)) < 0.02
    # The saved taggers cast the votes on a dev set themselves.
    on_dev = scored_table(20, 1).with_dev(ours)
    assert abs(overconfidence(on_dev)) < 0.02


def test_the_confidence_of_our_taggers_falls_on_a_small_corpus():
    tables = [scored_table(100, seed) for seed in range(4)]
    assert np.mean([overconfidence(table) for table in tables]) < -0.02


def test_one_sure_member_outvotes_three_that_doubt():
    table = scored_table(100, 0)
    rows = np.array([[1, 2, 0], [4, 5, 0]], dtype=np.int32)
    doubting = Spans(LABELS, rows[:1], np.float32([0.15]))
    spans = dict.fromkeys("bc", doubting)
    spans["a"] = Spans(LABELS, rows, np.float32([0.15, 1.0]))
    weights = learn_vote(table, replace(SETTINGS, beta=1.5)).weights
    assert list(weights.vote(spans, table.corpus.text)) == [(4, 5, "LOC")]


def test_the_floor_gives_way_to_a_threshold_and_can_be_edited():
    table = scored_table(100, 0)
    state = json.loads(dump_weights(learn_vote(table, SETTINGS).weights))
    assert state["calibration"]["floor"] == 0.1
    state["calibration"]["floor"] = 0.6
    weights = parse_weights(json.dumps(state).encode(), "edited")
    given = table.spans, table.corpus.text
    assert weights.vote(*given).scores.min() >= 0.6
    assert weights.with_threshold(0.3).vote(*given).scores.min() < 0.6
    dropped = [e for e in weights.explain(*given) if e.outcome == "below the threshold"]
    assert dropped and all(each.confidence < 0.6 for each in dropped)

    state["calibration"]["floor"] = 2
    with pytest.raises(EnsembleError, match="floor is not 0 to 1"):
        parse_weights(json.dumps(state).encode(), "edited")


def test_a_baseline_that_was_asked_for_drops_nothing():
    weights = learn_vote(scored_table(50, 0), SearchSettings(strategy="f1")).weights
    assert weights.calibration.floor == 0
