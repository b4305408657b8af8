"""Test scores by ensemble size and by training size: Tables XVII and XVIII."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spacy_ga_ensemble.core.arrays import Mask, owners_of
from spacy_ga_ensemble.core.folds import assign_folds
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.evolution.methods import Combiner
from spacy_ga_ensemble.experiments.refitting import Refitting
from spacy_ga_ensemble.reports.bootstrap import Bootstrap
from spacy_ga_ensemble.reports.comparison import Point
from spacy_ga_ensemble.taggers.model import MemberModel
from spacy_ga_ensemble.training.cross_validation import fit_members
from spacy_ga_ensemble.voting.table import MemberVotes, VoteTable
from spacy_ga_ensemble.voting.trial import Trial

TRAINING_SHARES = (0.125, 0.25, 0.5, 0.75, 1.0)
_SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 20, 40, 80, 160, 400)
# With fewer, a sample is drawn by the sentence.
_ENOUGH_DOCUMENTS = 40


def ensemble_sizes(member_count: int) -> list[int]:
    return [*(size for size in _SIZES if size < member_count), member_count]


def by_members(
    combiner: Combiner, trial: Trial, bootstrap: Bootstrap, seed: int
) -> Iterator[Point]:
    """Members join in the order of their held-out F1."""
    ranked = list(combiner.held_out_f1)
    best = bootstrap.estimate(trial.mapped(combiner.voters)[ranked[0]])
    for size in ensemble_sizes(len(ranked)):
        members = tuple(m for m in combiner.table.members if m.name in ranked[:size])
        fewer = combiner.of(replace(combiner.table, members=members))
        entities = fewer.fit(combiner.own_method, seed).vote(trial.spans, trial.text)
        yield Point(size, bootstrap.estimate(entities), best)


def by_training(
    combiner: Combiner,
    refitting: Refitting,
    trial: Trial,
    bootstrap: Bootstrap,
    seed: int,
) -> Iterator[Point | None]:
    """Members and weights, fitted again on growing samples of the training text.

    A sample that is too small to learn from gives None.
    """
    whole = combiner.table.select(~combiner.table.dev_sentences)
    fold_count = max(len(np.unique(whole.folds)), 2)
    for sentences in _nested_samples(whole.corpus.text, seed):
        table, tried = whole.select(sentences), trial
        if sentences.sum() < fold_count or not len(table.corpus.entities):
            yield None
            continue
        if not sentences.all():
            table = replace(table, folds=assign_folds(table.corpus.text, fold_count))
            table, tried = _refitted(table, trial, refitting, sentences)
        smaller = combiner.of(table)
        entities = smaller.fit(combiner.own_method, seed).vote(tried.spans, tried.text)
        best = tried.mapped(smaller.voters)[next(iter(smaller.held_out_f1))]
        yield Point(len(table.corpus.text), *map(bootstrap.estimate, (entities, best)))


def _nested_samples(text: Text, seed: int) -> Iterator[Mask]:
    """Random documents, so that a small sample covers what the whole text does."""
    units = owners_of(text.document_bounds)[text.sentence_bounds[:-1]]
    if text.document_count < _ENOUGH_DOCUMENTS:
        units = np.arange(text.sentence_count, dtype=np.int32)
    ranks = np.random.default_rng(seed).permutation(units[-1] + 1)
    for share in TRAINING_SHARES:
        yield ranks[units] < share * len(ranks)


def _refitted(
    table: VoteTable, trial: Trial, refitting: Refitting, sentences: Mask
) -> tuple[VoteTable, Trial]:
    """Outside members keep their votes, as nothing here trains them."""
    fitted = fit_members(
        list(refitting.recipes.values()),
        refitting.data.select(sentences),
        folds=table.folds,
        seed=refitting.seed,
        resources=refitting.resources,
        fit_cache=refitting.cache,
    )
    batch = refitting.test
    held_out = {n: f.held_out for n, f in fitted.items() if f.held_out is not None}
    on_test = {
        name: MemberModel.from_bytes(each.model, name).predict(batch)
        for name, each in fitted.items()
    }
    return (
        replace(table, members=_with_spans(table.members, held_out)),
        replace(trial, members=_with_spans(trial.members, on_test)),
    )


def _with_spans(
    members: tuple[MemberVotes, ...], spans: dict[str, Spans]
) -> tuple[MemberVotes, ...]:
    return tuple(replace(m, spans=spans.get(m.name, m.spans)) for m in members)
