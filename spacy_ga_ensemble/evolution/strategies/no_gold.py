"""Weights from the members' agreement alone."""

from numpy.random import Generator

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.evolution.settings import NO_GOLD
from spacy_ga_ensemble.evolution.strategy import (
    STRATEGIES,
    Problem,
    Run,
    Strategy,
    rounded_tally,
)


@STRATEGIES.register(NO_GOLD)
class ByAgreement(Strategy):
    """Any gold in the table only scores these weights."""

    uses_unlabelled = True
    rule = "span"
    is_costly = False
    may_fall_back = False

    def run(self, problem: Problem, importance: Doubles, rng: Generator) -> Run:
        return Run(rounded_tally(problem.estimate.tally))
