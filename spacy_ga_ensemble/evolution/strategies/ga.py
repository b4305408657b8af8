"""The default genetic algorithm."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from numpy.random import Generator

from spacy_ga_ensemble.core.arrays import Doubles, Keys
from spacy_ga_ensemble.evolution.breeding import Breeder
from spacy_ga_ensemble.evolution.hedging import hedged
from spacy_ga_ensemble.evolution.strategy import (
    STRATEGIES,
    Problem,
    Run,
    Strategy,
    rounded_tally,
)
from spacy_ga_ensemble.voting.evidence import f_measure
from spacy_ga_ensemble.voting.tally import Tally, WeightedTally

# How many entities a unit of `Breeder.straying` must win, to pay for itself.
_STRAYING_COST = 5.0
# And how much F, since even a large table is only one kind of text.
_STRAYING_F = 0.003


@STRATEGIES.register("ga")
@dataclass(frozen=True)
class AveragedGA(Strategy):
    """Short runs on resampled text, averaged, since one run fits the table's noise."""

    uses_unlabelled = True
    population: int = 32
    generations: int = 15
    runs: int = 8

    # It starts from the estimate and moves with the evidence, so a rival that tops it
    # on a little gold has nearly always been lucky.
    benefit_of_doubt = 3.0

    def run(self, problem: Problem, importance: Doubles, rng: Generator) -> Run:
        # Rubin's Bayesian bootstrap leaves no block out, so no rare label is lost.
        times = rng.exponential(size=problem.blocks[-1] + 1)[problem.blocks]
        breeder = Breeder(problem.evidence, importance, problem.likeliest(importance))
        fitness = problem.contests.fitness((importance * times)[None], breeder.cues)
        cost = _STRAYING_COST / max(fitness.gold[0], 1) + _STRAYING_F

        def evaluate(population: Doubles) -> Doubles:
            scores = f_measure(fitness.counts(population)[:, 0], problem.beta)
            return scores - cost * breeder.straying(population)

        population = breeder.first_population(self.population, rng)
        scores = evaluate(population)
        history = [float(scores.max())]
        for _ in range(self.generations):
            mothers, fathers = population[tournament(scores, (2, self.population), rng)]
            children = breeder.children(mothers, fathers, rng)
            population = np.concatenate([population, children])
            scores = np.concatenate([scores, evaluate(children)])
            survivors = np.argsort(-scores, kind="stable")[: self.population]
            population, scores = population[survivors], scores[survivors]
            history.append(float(scores[0]))
        tally = WeightedTally(problem.evidence.electorate, population[0], breeder.cues)
        return Run(hedged(tally, problem, importance), tuple(history))

    def merge(self, runs: list[Run]) -> Tally:
        tallies = [cast(WeightedTally, run.tally) for run in runs]
        genes = np.array([tally.genes for tally in tallies])
        # Any weight at all wins an unopposed vote, so a majority for none stands.
        mean = np.where(np.median(genes, axis=0) > 0, genes.mean(axis=0), 0)
        return rounded_tally(replace(tallies[0], genes=mean))


def tournament(fitness: Doubles, shape: tuple[int, ...], rng: Generator) -> Keys:
    """Each pick is the fitter of two chromosomes drawn at random."""
    first, second = rng.integers(len(fitness), size=(2, *shape))
    return np.where(fitness[first] >= fitness[second], first, second)
