"""Finding the members that add nothing."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.evolution.held_out import Fitted, parts_of
from spacy_ga_ensemble.evolution.strategies.stacking import fit_span_stacker
from spacy_ga_ensemble.evolution.strategy import Problem
from spacy_ga_ensemble.voting.electorate import Electorate
from spacy_ga_ensemble.voting.evidence import Evidence, f_measure

# All the dropped members together may cost this much F, or one entity if that is more.
_TOLERANCE = 0.001


def needless_members(
    problem: Problem, importance: Doubles, may_go: Callable[[str], bool]
) -> list[str]:
    """Drop members, weakest first, for as long as the held-out score holds.

    Each set of members is judged by a logistic stacker, which is quick and has none
    of a GA's randomness. It is refitted, so one of two copies goes for free.
    """
    evidence, parts = problem.evidence, parts_of(problem)
    electorate = replace(evidence.electorate, rule="span", min_votes=None)

    def held_out_score(dropped: list[str]) -> float:
        rest = Evidence(evidence.table, electorate.without(dropped))
        stackers = [
            fit_span_stacker(rest, importance * ~part, problem.beta, context=False)
            for part in parts
        ]
        fitted = Fitted(stackers[0], list(zip(parts, stackers, strict=True)))
        return float(f_measure(importance @ fitted.counts(rest), problem.beta))

    counts = importance @ evidence.member_counts
    tolerance = max(_TOLERANCE, 1 / counts[0, 2])
    ranks = np.argsort(f_measure(counts, problem.beta), kind="stable")
    best = held_out_score([])
    dropped: list[str] = []
    # Halving groups, so that many needless members take few trials.
    waiting = [list(filter(may_go, (electorate.names[i] for i in ranks)))]
    while waiting:
        group = waiting.pop()
        if can_spare(evidence.electorate, dropped + group):
            score = held_out_score(dropped + group)
            if score >= best - tolerance:
                dropped, best = dropped + group, max(best, score)
                continue
        if half := len(group) // 2:
            waiting += [group[half:], group[:half]]
    return sorted(dropped)


def can_spare(electorate: Electorate, names: list[str]) -> bool:
    """Whether the others still know every label, and can reach `min_votes`."""
    rest = electorate.without(names).members
    known = {label for member in rest for label in member.labels}
    enough = len(rest) >= (electorate.min_votes or 1)
    return enough and all(member.labels <= known for member in electorate.members)
