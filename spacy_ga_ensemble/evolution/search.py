"""From a vote table to weights: fit, compare on held-out text, keep the best."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Mask
from spacy_ga_ensemble.core.errors import warn
from spacy_ga_ensemble.core.nesting import overlaps_in
from spacy_ga_ensemble.core.scoring import Score
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.evolution.fallback import choose
from spacy_ga_ensemble.evolution.held_out import (
    Fitted,
    Progress,
    blocks_of,
    cross_validate,
    importance_of,
    parts_of,
)
from spacy_ga_ensemble.evolution.pruning import can_spare, needless_members
from spacy_ga_ensemble.evolution.result import SearchResult
from spacy_ga_ensemble.evolution.settings import NO_GOLD, SearchSettings, check_count
from spacy_ga_ensemble.evolution.strategy import Problem, make_strategy
from spacy_ga_ensemble.evolution.without_gold import search_without_gold
from spacy_ga_ensemble.voting.baselines import BASELINES, lone_member_tally
from spacy_ga_ensemble.voting.calibration import Calibration, vote_features
from spacy_ga_ensemble.voting.electorate import Electorate
from spacy_ga_ensemble.voting.evidence import Evidence
from spacy_ga_ensemble.voting.label_sets import gold_labels, match_labels
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.weights import Weights, threshold_floor


# Sums round differently on several threads, and the weights would follow them.
@threadpool_limits.wrap(1)
def search(
    table: VoteTable,
    settings: SearchSettings | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    unlabelled: VoteTable | None = None,
) -> SearchResult:
    """The same table, settings and seed give the same weights, at any job count.

    unlabelled: the same members' votes on more text.
    """
    settings = settings or SearchSettings()
    settings.check_members(table.names)
    check_count("seed", seed, 0)
    strategy = make_strategy(settings.strategy, settings.parameters)
    if settings.strategy == NO_GOLD and not len(table.corpus.entities):
        whole = table if unlabelled is None else table.with_dev(unlabelled)
        return search_without_gold(whole, settings)
    members = match_labels(table, settings.label_maps, settings.other_labels)
    rule = strategy.rule or settings.rule
    overlaps = overlaps_in([table.corpus.entities])
    everyone = Electorate(
        rule, gold_labels(table), members, settings.min_votes, overlaps
    )
    evidence = Evidence(table, everyone)
    problem = Problem(evidence, settings.beta, blocks_of(table), unlabelled)
    importance = importance_of(evidence)
    member_counts = dict(zip(everyone.names, evidence.member_counts, strict=True))

    if settings.prune:
        needless = needless_members(problem, importance, settings.may_prune)
        problem = _without(problem, needless)
    fits = {
        name: cross_validate(make_strategy(name, {}), problem, importance, seed)
        for name in BASELINES
        if name != settings.strategy
    }
    asked = cross_validate(strategy, problem, importance, seed, progress)
    fits[settings.strategy] = asked
    if asked.runs[0].warning:
        warn(asked.runs[0].warning)
    counts = {name: fit.counts(problem.evidence) for name, fit in fits.items()}

    # A member alone would break the promise that `min_votes` makes.
    alone = problem.evidence.electorate.names if (settings.min_votes or 1) == 1 else ()
    choice = choose(
        settings.strategy,
        counts,
        {name: member_counts[name] for name in alone},
        problem,
        importance,
        fallback=settings.fallback and strategy.may_fall_back,
        benefit_of_doubt=strategy.benefit_of_doubt,
    )
    kept = choice.name
    if choice.is_member:
        if settings.prune:
            problem = _without(problem, _all_that_can_go(problem, kept, settings))
        tally = lone_member_tally(problem.evidence.electorate, kept)
        fitted = Fitted(tally, [(part, tally) for part in parts_of(problem)])
    else:
        fitted = fits[kept]

    electorate = problem.evidence.electorate
    known = {label for member in electorate.members for label in member.labels}
    weights = Weights(
        fitted.tally,
        _calibration(fitted, problem.evidence, importance),
        majority_labels=tuple(sorted(known - set(electorate.labels))),
        table=table.fingerprint(),
        models={
            member.name: member.model
            for member in table.members
            if member.model and member.name in electorate.names
        },
    )
    dev = table.dev_sentences
    return SearchResult(
        weights,
        settings.strategy,
        settings.beta,
        _scores(member_counts, np.ones_like(dev)),
        _scores(counts, np.ones_like(dev)),
        _scores(member_counts, dev),
        _scores(counts, dev),
        kept,
        choice.reason,
        tuple(name for name in everyone.names if name not in electorate.names),
        tuple(run.history for run in asked.runs if run.history),
        asked.runs[0].front,
    ).recorded()


def _without(problem: Problem, names: list[str]) -> Problem:
    table, electorate = problem.evidence.table, problem.evidence.electorate
    return replace(problem, evidence=Evidence(table, electorate.without(names)))


def _all_that_can_go(
    problem: Problem, kept: str, settings: SearchSettings
) -> list[str]:
    electorate = problem.evidence.electorate
    dropped: list[str] = []
    for name in filter(settings.may_prune, electorate.names):
        if name != kept and can_spare(electorate, [*dropped, name]):
            dropped.append(name)
    return dropped


def _scores(counts: Mapping[str, Ints], sentences: Mask) -> dict[str, Score]:
    if not sentences.any():
        return {}
    return {
        name: Score(*c[sentences].sum(axis=0).tolist()) for name, c in counts.items()
    }


def _calibration(
    fitted: Fitted, evidence: Evidence, importance: Doubles
) -> Calibration:
    """Fitted on each part's entities, as elected by weights that did not see it."""
    electorate, candidates = evidence.electorate, evidence.candidates
    corpus = evidence.table.corpus
    features, rows, weights = [], [], []
    for part, tally in fitted.held_out:
        margins = tally.margins(candidates, corpus.text)
        found, weakest = electorate.elect(
            candidates, margins, threshold_floor(electorate)
        )
        sentences = evidence.sentences[found.starts]
        used = part[sentences] & ~found.touching(corpus.unknown)
        features.append(vote_features(tally, candidates, margins, found, weakest)[used])
        rows.append(found.rows[used])
        weights.append(importance[sentences[used]])
    entities = Spans(electorate.labels, np.concatenate(rows))
    correct = evidence.is_gold(entities)
    return Calibration.fit(
        np.concatenate(features), entities, correct, np.concatenate(weights)
    )
