"""Strategies: ways to get from a vote table to weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from spacy_ga_ensemble.core.arrays import Doubles, Ints
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.registry import Registry
from spacy_ga_ensemble.evolution.estimate import Estimate
from spacy_ga_ensemble.evolution.fitness import Contests
from spacy_ga_ensemble.evolution.settings import check_count
from spacy_ga_ensemble.voting.evidence import Evidence
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.tally import Tally, WeightedTally

_COUNTS = {"population": (4, 10_000), "generations": (1, 100_000), "runs": (1, 1_000)}


@dataclass(frozen=True, eq=False)
class Problem:
    """A vote table, made ready for many fits."""

    evidence: Evidence
    beta: float
    blocks: Ints  # (sentences,): runs of sentences that are sampled together
    unlabelled: VoteTable | None = None  # the same members' votes on more text
    _likeliest: dict[bytes, WeightedTally] = field(default_factory=dict, init=False)

    @cached_property
    def estimate(self) -> Estimate:
        evidence = self.evidence
        if self.unlabelled is not None:
            table = evidence.table.with_dev(self.unlabelled)
            evidence = Evidence(table, evidence.electorate)
        return Estimate.of(evidence, self.beta)

    def likeliest(self, importance: Doubles) -> WeightedTally:
        """Where a GA starts. Kept, as each of its runs asks."""
        key = importance.tobytes()
        if key not in self._likeliest:
            moved = self.estimate.moved(self.evidence, importance, self.beta)
            self._likeliest[key] = moved
        return self._likeliest[key]

    @cached_property
    def contests(self) -> Contests:
        return Contests(self.evidence)

    def prepare(self) -> None:
        """Fill the caches here, or every task on another process fills its own."""
        _ = self.contests, self.evidence.correct, self.evidence.member_counts


@dataclass(frozen=True, eq=False)
class Run:
    tally: Tally
    history: tuple[float, ...] = ()  # the best fitness so far, by generation
    front: tuple[tuple[float, float], ...] = ()  # precision and recall
    warning: str | None = None  # for the caller to give, as a worker's would be lost


@dataclass(frozen=True)
class Strategy:
    """A subclass's fields are the parameters that users can set."""

    rule: ClassVar[str | None] = None  # the only vote rule that it works with
    uses_unlabelled: ClassVar[bool] = False  # whether it reads `Problem.estimate`
    is_costly: ClassVar[bool] = True  # worth sending to other processes
    # The standard errors by which a rival must lead, for the fallback to keep it.
    benefit_of_doubt: ClassVar[float] = 0.0

    def __post_init__(self) -> None:
        for name, limits in _COUNTS.items():
            if hasattr(self, name):
                check_count(name, getattr(self, name), *limits)

    @property
    def run_count(self) -> int:
        return getattr(self, "runs", 1)

    @property
    def may_fall_back(self) -> bool:
        """Whether a rival with a better F would serve the user as well."""
        return True

    def run(self, problem: Problem, importance: Doubles, rng: Generator) -> Run:
        """Fit on the sentences that have some `importance`."""
        raise NotImplementedError

    def merge(self, runs: list[Run]) -> Tally:
        return runs[0].tally


STRATEGIES: Registry[type[Strategy]] = Registry(
    "strategy", "spacy_ga_ensemble.evolution.strategies"
)


def make_strategy(name: str, parameters: Mapping[str, Any]) -> Strategy:
    kind = STRATEGIES.get(name)
    known = [each.name for each in fields(kind)]
    if unknown := sorted(set(parameters) - set(known)):
        raise EnsembleError(
            f"The strategy {name!r} has no parameter {', '.join(unknown)}. "
            f"It takes: {', '.join(known) or 'none'}."
        )
    return kind(**parameters)


def rounded(values: Doubles) -> Doubles:
    """Four decimals read well, and what is scored is then what is stored."""
    return np.round(values, 4) + 0.0


def rounded_tally(tally: WeightedTally) -> WeightedTally:
    """As it is stored. The token rule has no cues."""
    cues = tally.cues if tally.electorate.rule == "span" else None
    cues = None if cues is None else rounded(cues)
    return WeightedTally(tally.electorate, rounded(tally.genes), cues)
