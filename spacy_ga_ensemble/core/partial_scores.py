"""Scores that give credit for a near miss, in the four schemes of SemEval-2013 task 9.

The names, and the way in which entities are paired, are nervaluate's.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from spacy_ga_ensemble.core.differences import Entity

# Whether a prediction is right about a gold entity that it overlaps, and what it is
# called if it is right about none.
_SCHEMES: dict[str, tuple[Callable[[Entity, Entity], bool], str]] = {
    "strict": (lambda ours, gold: ours == gold, "incorrect"),
    "exact": (lambda ours, gold: ours[:2] == gold[:2], "incorrect"),
    "partial": (lambda ours, gold: ours[:2] == gold[:2], "partial"),
    "ent_type": (lambda ours, gold: ours[2] == gold[2], "incorrect"),
}
_LEAST_OVERLAP = 0.01  # of the gold entity's tokens


@dataclass(frozen=True)
class PartialScore:
    """Counts of pairs, and of entities left unpaired. A partial pair earns a half."""

    correct: int = 0
    incorrect: int = 0
    partial: int = 0
    missed: int = 0
    spurious: int = 0

    @property
    def precision(self) -> float:
        return self._rate(self.spurious)

    @property
    def recall(self) -> float:
        return self._rate(self.missed)

    @property
    def f1(self) -> float:
        return self._rate((self.missed + self.spurious) / 2)

    def _rate(self, unpaired: float) -> float:
        total = self.correct + self.incorrect + self.partial + unpaired
        return (self.correct + self.partial / 2) / total if total else 0.0


def partial_scores(
    predicted: Sequence[Entity], gold: Sequence[Entity]
) -> dict[str, PartialScore]:
    """Both are in order of start, and the gold entities do not overlap."""
    starts, ends = [e[0] for e in gold], [e[1] for e in gold]
    overlapped = [
        [
            each
            for each in gold[bisect_right(ends, start) : bisect_left(starts, end)]
            if (min(end, each[1]) - max(start, each[0])) / (each[1] - each[0])
            >= _LEAST_OVERLAP
        ]
        for start, end, _ in predicted
    ]
    scores = {}
    for name, (is_right, otherwise) in _SCHEMES.items():
        counts, paired = Counter[str](), set[Entity]()
        for ours, near in zip(predicted, overlapped, strict=True):
            free = [each for each in near if each not in paired]
            if right := [each for each in free if is_right(ours, each)]:
                paired.add(_closest(right, ours))
                counts["correct"] += 1
            elif free:
                paired.add(free[0])
                counts[otherwise] += 1
            else:
                counts["spurious"] += 1
        scores[name] = PartialScore(**counts, missed=len(gold) - len(paired))
    return scores


def _closest(entities: Sequence[Entity], to: Entity) -> Entity:
    return min(entities, key=lambda each: abs(each[0] - to[0]) + abs(each[1] - to[1]))
