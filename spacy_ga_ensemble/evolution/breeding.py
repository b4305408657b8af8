"""Starting points and variation that follow the shape of a table of weights.

A population has the shape (chromosomes, members, genes), with the genes of
`WeightedTally`.
"""

import math

import numpy as np
from numpy.random import Generator

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.evolution.strategy import rounded
from spacy_ga_ensemble.voting.baselines import BASELINES
from spacy_ga_ensemble.voting.evidence import Evidence
from spacy_ga_ensemble.voting.tally import (
    AGAINST,
    MAX_SCORE_WEIGHT,
    SCORE_WEIGHT,
    WeightedTally,
)

_O_STRENGTHS = (1.0, 0.75, 0.5, 0.25, 1.5)
_STEP = 0.4  # the standard deviation of a mutation, on a log scale
_SHIFT = 0.1  # added before scaling a weight, so that it can reach 0 and leave it


class Breeder:
    """The cues keep the weights of `likeliest`, and the members' are bred."""

    def __init__(
        self, evidence: Evidence, importance: Doubles, likeliest: WeightedTally
    ) -> None:
        self._knows = evidence.electorate.knows
        self._gives_scores = evidence.candidates.doubts.any(axis=0)
        self.cues = None
        if likeliest.cues is not None and evidence.electorate.rule == "span":
            self.cues = rounded(
                likeliest.cues * self._scales(likeliest.genes[None]).item()
            )
        starts = [likeliest.genes]
        starts += [baseline(evidence, importance) for baseline in BASELINES.values()]
        self._starts = self._normalised(np.array(starts))

    def first_population(self, size: int, rng: Generator) -> Doubles:
        """Each start at each strength of `O`, and mutants of them up to `size`."""
        seeds = np.tile(self._starts, (len(_O_STRENGTHS), 1, 1))
        # Doubt holds candidates back as `O` does, so the two are scaled together.
        seeds[..., AGAINST:] *= np.repeat(_O_STRENGTHS, len(self._starts))[
            :, None, None
        ]
        parents = seeds[rng.integers(len(seeds), size=max(size - len(seeds), 0))]
        return np.concatenate([self._normalised(seeds), self.mutated(parents, rng)])

    def children(self, mothers: Doubles, fathers: Doubles, rng: Generator) -> Doubles:
        """Each member's row comes whole from one parent, and then may mutate."""
        from_mother = rng.random((*mothers.shape[:2], 1)) < 0.5
        return self.mutated(np.where(from_mother, mothers, fathers), rng)

    def mutated(self, population: Doubles, rng: Generator) -> Doubles:
        """Scale about one member, one class and one single weight in each."""
        size, members, genes = population.shape
        classes = genes - 1
        steps = _steps((size, members, classes), 1.0, rng)
        steps += _steps((size, members, 1), 1.0, rng)
        steps += _steps((size, 1, classes), 0.5, rng) / 2
        steps[..., :-1] += _steps((size, members, 1), 0.5, rng)  # all but its `O`
        mutants = population.copy()
        weights = mutants[..., :SCORE_WEIGHT]
        weights += (weights + _SHIFT) * np.expm1(steps)
        if self._gives_scores.any():
            trust = _steps((size, members), 0.5, rng) + _steps((size, 1), 0.25, rng)
            mutants[..., SCORE_WEIGHT] += trust / 2
        return self._normalised(mutants)

    def straying(self, population: Doubles) -> Doubles:
        """The squared distance from the likeliest weights, for the mean member."""
        return ((population - self._starts[0]) ** 2).sum(axis=2).mean(axis=1)

    def _normalised(self, population: Doubles) -> Doubles:
        """Only ratios matter, so a mean weight of 1 lets chromosomes mix fairly."""
        population = np.maximum(population, 0)
        population[..., :AGAINST] *= self._knows
        population[..., :SCORE_WEIGHT] *= self._scales(population)
        most = MAX_SCORE_WEIGHT * self._gives_scores
        population[..., SCORE_WEIGHT] = np.minimum(population[..., SCORE_WEIGHT], most)
        return population

    def _scales(self, population: Doubles) -> Doubles:
        used = np.column_stack([self._knows, np.ones(len(self._knows))])
        totals = (population[..., :SCORE_WEIGHT] * used).sum(axis=(1, 2), keepdims=True)
        return used.sum() / np.where(totals > 0, totals, 1)


def _steps(shape: tuple[int, ...], expected: float, rng: Generator) -> Doubles:
    """Zeros, but for about `expected` normal steps in each chromosome."""
    moves = rng.random(shape) < min(expected / math.prod(shape[1:]), 0.5)
    steps = np.zeros(shape)
    steps[moves] = rng.normal(0, _STEP, np.count_nonzero(moves))
    return steps
