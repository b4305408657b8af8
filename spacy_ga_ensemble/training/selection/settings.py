"""What a method of feature selection can be told."""

from dataclasses import dataclass

from spacy_ga_ensemble.evolution.settings import check_count


@dataclass(frozen=True)
class SelectionSettings:
    # Each new chromosome costs a fit for each fold, so these are far below the
    # paper's 100 and 50.
    population: int = 12
    generations: int = 6
    fixed_rates: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("population", self.population, 2, 10_000)
        check_count("generations", self.generations, 0, 10_000)
        check_count("seed", self.seed, 0)
