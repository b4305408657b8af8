"""What every learner takes and gives."""

from typing import Protocol

from spacy_ga_ensemble.learners.table import TrainingTable
from spacy_ga_ensemble.taggers.silent import SilentTagger
from spacy_ga_ensemble.taggers.tagger import Tagger


class Learner(Protocol):
    """A frozen dataclass of settings; its `repr` identifies it in the cache."""

    def fit(self, table: TrainingTable, seed: int) -> Tagger: ...


def inputs_of(learner: Learner) -> tuple[str, ...]:
    """The dense arrays that its table must have."""
    return getattr(learner, "inputs", ())


def fit_tagger(learner: Learner, table: TrainingTable, seed: int) -> Tagger:
    """Spares learners the table with no entity, which a fold may be."""
    return learner.fit(table, seed) if len(table.entities) else SilentTagger()
