"""The paper's three baseline weightings, as strategies."""

from numpy.random import Generator

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.evolution.strategy import (
    STRATEGIES,
    Problem,
    Run,
    Strategy,
    rounded,
)
from spacy_ga_ensemble.voting.baselines import BASELINES
from spacy_ga_ensemble.voting.tally import WeightedTally


class Baseline(Strategy):
    name: str
    is_costly = False
    may_fall_back = False

    def run(self, problem: Problem, importance: Doubles, rng: Generator) -> Run:
        genes = BASELINES[self.name](problem.evidence, importance)
        return Run(WeightedTally(problem.evidence.electorate, rounded(genes)))


@STRATEGIES.register("majority")
class Majority(Baseline):
    name = "majority"


@STRATEGIES.register("f1")
class ByF1(Baseline):
    name = "f1"


@STRATEGIES.register("class-f1")
class ByClassF1(Baseline):
    name = "class-f1"
