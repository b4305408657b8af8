"""What every fitted model offers."""

from typing import ClassVar, Protocol, Self

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.registry import Registry
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State


class Tagger(Protocol):
    """Never changes after it is built, so threads can share it."""

    kind: ClassVar[str]  # its name in TAGGERS, and in saved models

    @property
    def labels(self) -> tuple[str, ...]: ...

    def predict(self, values: Keys, sentence_bounds: Ints) -> Spans:
        """Entities, from the (tokens, columns) values of the member's features."""

    def to_state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        """Validates every array that a compiled loop will index with."""


TAGGERS: Registry[type[Tagger]] = Registry("tagger", "spacy_ga_ensemble.taggers")
