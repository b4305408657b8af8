"""One document's entities, in the form that the rules read and write."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple


class Entity(NamedTuple):
    start: int
    end: int
    label: str
    score: float = 1.0


@dataclass(frozen=True, eq=False)
class Document:
    """Normalised words, without whitespace tokens."""

    words: Sequence[str]
    # Where sentences and lines begin, in order, and then the number of words.
    breaks: Sequence[int]

    @cached_property
    def break_set(self) -> frozenset[int]:
        return frozenset(self.breaks)

    def words_of(self, entity: Entity) -> tuple[str, ...]:
        return tuple(self.words[entity.start : entity.end])

    def outside(
        self, entities: Iterable[Entity], wanted: Iterable[str]
    ) -> Iterator[int]:
        """Where these words stand outside every entity."""
        if wanted := set(wanted):
            taken = {i for entity in entities for i in range(entity.start, entity.end)}
            for i, word in enumerate(self.words):
                if word in wanted and i not in taken:
                    yield i
