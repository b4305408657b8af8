"""Ekbal & Saha (2011), section 7: a binary chromosome over the templates."""

import numpy as np

from spacy_ga_ensemble.evolution.operators import binary_mutation, generations
from spacy_ga_ensemble.training.selection.settings import SelectionSettings
from spacy_ga_ensemble.training.selection.trials import METHODS, Subset, Trials

_SECTION_7_4_RATES = {"crossover_rate": 0.9, "mutation_rate": 0.2}


@METHODS.register("ga")
def evolve_features(trials: Trials, settings: SelectionSettings) -> list[Subset]:
    rng = np.random.default_rng(settings.seed)
    population = rng.random((settings.population, len(trials.templates))) < 0.5
    # So that no search, however short, ends below using every template.
    population[0] = True
    rates = _SECTION_7_4_RATES if settings.fixed_rates else {}
    run = generations(population, trials.score, binary_mutation, rng, **rates)
    for number in range(settings.generations + 1):
        trials.stage = f"Generation {number} of {settings.generations}"
        elite = next(run)
    return [Subset(elite.best, elite.best_fitness)]
