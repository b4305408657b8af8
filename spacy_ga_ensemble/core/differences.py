"""Where predicted and gold entities differ, and in what way."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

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
        sides = [e for e in group if e in truth], [e for e in group if e not in truth]
        if any(a[1] > b[0] for side in sides for a, b in pairwise(side)):
            yield from sorted(_paired(group, truth), key=lambda each: each.start)
        else:
            yield Difference(*map(tuple, sides))


def _paired(group: list[Entity], truth: set[Entity]) -> Iterator[Difference]:
    """Where one side nests, each entity pairs off with its most alike, or is alone."""
    pairs, earlier = [], list[Entity]()
    for entity in group:
        earlier = [each for each in earlier if each[1] > entity[0]]
        for other in earlier:
            if (other in truth) != (entity in truth):
                near, far = sorted([entity[1], other[1]])
                shared = (near - entity[0]) / (far - other[0])
                pairs.append((-shared, other[2] != entity[2], other, entity))
        earlier.append(entity)
    free = dict.fromkeys(group)
    for _, _, one, other in sorted(pairs):
        if one in free and other in free:
            del free[one], free[other]
            gold, predicted = (one, other) if one in truth else (other, one)
            yield Difference((gold,), (predicted,))
    for entity in free:
        yield (
            Difference((entity,), ()) if entity in truth else Difference((), (entity,))
        )


def count_kinds(found: Iterable[Difference]) -> dict[str, int]:
    counts = Counter(difference.kind for difference in found)
    return {kind: counts[kind] for kind in KINDS}
