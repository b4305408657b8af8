"""What every learner takes and gives."""

from dataclasses import dataclass
from typing import Protocol

from spacy_ga_ensemble.core.arrays import Ints, Keys, Mask
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.taggers.tagger import Tagger


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """Feature values with their gold entities.

    Tokens of unknown annotation are left out, and sentences are cut where they
    stood. There is at least one entity, and `entities.labels` holds only labels
    that occur.
    """

    values: Keys  # (tokens, columns)
    numeric: Mask  # (columns,): which hold ordered numbers rather than names
    previous_tags: int  # how many of its own earlier tags the tagger should see
    sentence_bounds: Ints
    entities: Spans


class Learner(Protocol):
    """A frozen dataclass of settings; its `repr` identifies it in the cache."""

    def fit(self, table: TrainingTable, seed: int) -> Tagger: ...
