"""The genetic algorithm as Ekbal & Saha (2011) print it, in section 5."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.random import Generator

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.evolution.operators import generations, laplacian_mutation
from spacy_ga_ensemble.evolution.strategy import (
    STRATEGIES,
    Problem,
    Run,
    Strategy,
    rounded,
)
from spacy_ga_ensemble.voting.baselines import f1_genes, importance_by_fold
from spacy_ga_ensemble.voting.evidence import f_measure
from spacy_ga_ensemble.voting.tally import SCORE_WEIGHT, WeightedTally


@STRATEGIES.register("ekbal-saha")
@dataclass(frozen=True)
class PrintedGA(Strategy):
    population: int = 100
    generations: int = 50

    def run(self, problem: Problem, importance: Doubles, rng: Generator) -> Run:
        evidence = problem.evidence
        member_f1 = f1_genes(evidence, importance)
        shape = member_f1[:, :SCORE_WEIGHT].shape
        fitness = problem.contests.fitness(importance_by_fold(evidence, importance))

        def equation_11(chromosomes: Doubles) -> Doubles:
            genes = np.tile(member_f1, (len(chromosomes), 1, 1))
            genes[..., :SCORE_WEIGHT] *= chromosomes.reshape(-1, *shape)
            return rounded(genes)

        def mean_f(chromosomes: Doubles) -> Doubles:
            counts = fitness.counts(equation_11(chromosomes))
            return f_measure(counts, problem.beta).mean(axis=1)

        first = rng.random((self.population, shape[0] * shape[1]))
        evolving = generations(first, mean_f, laplacian_mutation, rng)
        steps = list(islice(evolving, self.generations + 1))
        tally = WeightedTally(evidence.electorate, equation_11(steps[-1].best[None])[0])
        return Run(tally, tuple(step.best_fitness for step in steps))
