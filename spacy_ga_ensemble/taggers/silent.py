"""The tagger of a fold whose training part holds no entity."""

from typing import ClassVar, Self

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.taggers.tagger import TAGGERS


@TAGGERS.register("silent")
class SilentTagger:
    kind: ClassVar[str] = "silent"
    labels: tuple[str, ...] = ()

    def predict(self, values: Keys, sentence_bounds: Ints) -> Spans:
        return Spans.from_triples([])

    def to_state(self) -> State:
        return {}

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        return cls()
