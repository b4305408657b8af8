"""What `external_ner` asks of an outside system."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from spacy_ga_ensemble.core.arrays import Ints


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A Doc, or some of its sentences, as a system reads it."""

    text: str
    words: Ints  # (tokens, 2): where the host's tokens start and end in `text`


class CharacterSpan(NamedTuple):
    start: int
    end: int
    label: str
    score: float | None = None


class System(Protocol):
    labels: tuple[str, ...]  # empty if the system does not say
    version: str | None
    by_sentence: bool  # whether it reads single sentences unless told otherwise

    @property
    def longest_passage(self) -> int | None:
        """In characters."""

    def find(self, passages: Sequence[Excerpt]) -> Iterable[Sequence[CharacterSpan]]:
        """The spans of each passage, in order."""
