import itertools
import json
import random
from dataclasses import astuple, replace

import numpy as np
import pytest

from spacy_ga_ensemble import EnsembleError
from spacy_ga_ensemble.core.scoring import score
from spacy_ga_ensemble.core.spans import KINDS, Spans, in_view, inner_spans, is_flat
from spacy_ga_ensemble.voting.electorate import Electorate, Voter, WeightedTally
from spacy_ga_ensemble.voting.evidence import Evidence
from spacy_ga_ensemble.voting.fitness import Contests, Fitness
from spacy_ga_ensemble.voting.search import learn_vote
from spacy_ga_ensemble.voting.settings import SearchSettings
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.weights import Weights
from spacy_ga_ensemble.voting.weights_file import dump_weights, parse_weights
from tests.unit.voting.tables import LABELS, QUICK, SENTENCE, table_of

NAMES = ("a", "b", "c")
VOTERS = tuple(Voter(name, frozenset(LABELS)) for name in NAMES)


def tangled(sentences, rng):
    """Spans that nest, cross and share their words."""
    starts = [i * SENTENCE + rng.randrange(5) for i in range(sentences) for _ in "123"]
    return sorted({(s, s + rng.randint(1, 3), rng.choice(LABELS)) for s in starts})


def tangled_table(sentences, seed):
    rng = random.Random(seed)
    gold = tangled(sentences, rng)
    members = {
        name: [s for s in gold if rng.random() < 0.85] + tangled(sentences, rng)[::6]
        for name in NAMES
    }
    return table_of(gold, members, sentences)


def overlap(one, two):
    """Its kind and the labels, outer first, or None."""
    outer, other = sorted([one, two], key=lambda span: span[0] - span[1])
    if min(one[1], two[1]) <= max(one[0], two[0]):
        return None
    if outer[:2] == other[:2]:
        return "same words", *sorted([one[2], two[2]])
    if outer[0] <= other[0] and other[1] <= outer[1]:
        return "holds", outer[2], other[2]
    return "crosses", *sorted([one[2], two[2]])


def some_overlaps(rng):
    ways = itertools.product(KINDS, LABELS, LABELS)
    return frozenset(
        w for w in ways if (w[0] == "holds" or w[1] <= w[2]) and rng.random() < 0.5
    )


@pytest.mark.parametrize("seed", range(3))
def test_views_are_flat_and_leave_no_room(seed):
    triples = tangled(40, random.Random(seed))
    spans = Spans.from_triples(triples)
    inner = [
        any(o[0] <= s[0] and s[1] <= o[1] and o[:2] != s[:2] for o in triples)
        for s in triples
    ]
    assert inner_spans(spans).tolist() == inner
    for view in ("outermost", "innermost", ("LOC", "PER")):
        kept = spans.take(in_view(spans, view))
        wanted = [s for s in triples if isinstance(view, str) or s[2] in view]
        assert is_flat(kept)
        assert set(kept) <= set(wanted)
        assert all(any(overlap(s, k) for k in kept) for s in wanted)
    assert not inner_spans(spans.take(in_view(spans)), spans.take(in_view(spans))).any()


def test_the_two_views_share_out_any_pair():
    for pair in (
        [(0, 3, "A"), (1, 2, "A")],
        [(0, 2, "A"), (1, 3, "B")],
        [(0, 2, "A"), (0, 2, "B")],
    ):
        spans = Spans.from_triples(pair)
        assert in_view(spans).tolist() == [True, False]
        assert in_view(spans, "innermost").tolist() == [False, True]


@pytest.mark.parametrize("seed", range(3))
def test_the_vote_admits_only_the_listed_overlaps(seed):
    table, rng = tangled_table(40, seed), random.Random(seed)
    electorate = Electorate("span", LABELS, VOTERS, overlaps=some_overlaps(rng))
    genes = np.random.default_rng(seed).random((3, 5)) * [1, 1, 1, 0.5, 0]
    weights = Weights(WeightedTally(electorate, genes))
    explained = weights.explain(table.spans, table.corpus.text)
    accepted = []
    for each in sorted(
        explained, key=lambda e: (-e.margin, e.start - e.end, e.start, e.label)
    ):
        span = each.start, each.end, each.label
        ways = {overlap(span, other) for other in accepted} - {None}
        if each.margin > 0 and ways <= electorate.overlaps:
            accepted.append(span)
    found = weights.vote(table.spans, table.corpus.text)
    assert list(found) == sorted(accepted)
    assert not is_flat(found)


def test_fitness_counts_what_the_vote_gives():
    table, numbers = tangled_table(200, 0), np.random.default_rng(0)
    electorate = Electorate(
        "span", LABELS, VOTERS, overlaps=some_overlaps(random.Random(0))
    )
    evidence = Evidence(table, electorate)
    cues = numbers.normal(size=evidence.cues.shape[1])
    population = numbers.integers(4, size=(10, 3, 5)) / 3
    counts = Fitness(Contests(evidence), np.ones((1, 200)), cues).counts(population)
    for genes, (counted,) in zip(population, counts, strict=True):
        weights = Weights(WeightedTally(electorate, genes, cues))
        found = weights.vote(table.spans, table.corpus.text)
        assert tuple(counted) == astuple(score(found, table.corpus.entities))


@pytest.mark.parametrize("strategy", ["ga", "logistic", "class-f1", "no-gold"])
def test_learned_weights_beat_each_member_and_are_stored(strategy, tmp_path):
    table, new = tangled_table(150, 0), tangled_table(300, 1)
    if strategy == "no-gold":
        table = replace(
            table, corpus=replace(table.corpus, entities=Spans.from_triples([]))
        )
    table.save(tmp_path / "table")
    settings = SearchSettings(
        strategy=strategy, parameters=QUICK if strategy == "ga" else {}, spans_key="sc"
    )
    weights = learn_vote(VoteTable.load(tmp_path / "table"), settings).weights
    data = dump_weights(weights)
    found = parse_weights(data, "w.json").vote(new.spans, new.corpus.text)
    assert list(found) == list(weights.vote(new.spans, new.corpus.text))
    assert json.loads(data)["version"] == 4
    best = max(score(spans, new.corpus.entities).f1 for spans in new.spans.values())
    assert score(found, new.corpus.entities).f1 > best + 0.05
    for each in (
        weights.explain(new.spans, new.corpus.text)[:200] if strategy == "ga" else ()
    ):
        assert sum(vote.weight for vote in each.votes) == pytest.approx(each.margin)


@pytest.mark.parametrize("settings", [{"rule": "token"}, {"strategy": "svm"}])
def test_the_token_rule_says_that_it_cannot(settings):
    with pytest.raises(EnsembleError, match="cannot take nested entities"):
        learn_vote(tangled_table(20, 0), SearchSettings(**settings))
