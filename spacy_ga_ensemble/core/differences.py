"""Where predicted and gold entities differ, and in what way."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

KINDS = ("wrong label", "wrong boundary", "missed", "spurious")

Entity = tuple[int, int, str]


@dataclass(frozen=True)
class Difference:
    """Gold and predicted entities that overlap, of which none is on both sides."""

    gold: tuple[Entity, ...]
    predicted: tuple[Entity, ...]

    @property
    def start(self) -> int:
        return min(start for start, _, _ in self.gold + self.predicted)

    @property
    def end(self) -> int:
        return max(end for _, end, _ in self.gold + self.predicted)

    @property
    def kind(self) -> str:
        if not (self.gold and self.predicted):
            return "missed" if self.gold else "spurious"
        same = [e[:2] for e in self.gold] == [e[:2] for e in self.predicted]
        return "wrong label" if same else "wrong boundary"


def differences(
    predicted: Iterable[Entity], gold: Iterable[Entity]
) -> Iterator[Difference]:
    """In order of start. An entity that is split in two makes one difference."""
    truth = set(gold)
    groups: list[list[Entity]] = []
    reach = 0
    for entity in sorted(set(predicted) ^ truth):
        if entity[0] >= reach:
            groups.append([])
        groups[-1].append(entity)
        reach = max(reach, entity[1])
    for group in groups:
        yield Difference(
            tuple(entity for entity in group if entity in truth),
            tuple(entity for entity in group if entity not in truth),
        )


def count_kinds(found: Iterable[Difference]) -> dict[str, int]:
    counts = Counter(difference.kind for difference in found)
    return {kind: counts[kind] for kind in KINDS}
