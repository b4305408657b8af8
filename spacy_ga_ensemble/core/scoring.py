"""Entity-level scores, exact and partial, and where two sets of entities differ.

Exact matches are counted as by conlleval and spaCy's `ents_f`. Near misses are scored
in the four schemes of SemEval-2013 task 9, with nervaluate's names and its way of
pairing entities.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Mask
from spacy_ga_ensemble.core.spans import Spans, inner_spans

KINDS = ("wrong label", "wrong boundary", "missed", "spurious")

Entity = tuple[int, int, str]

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
class Score:
    """Counts of entities. The rates run from 0 to 1."""

    correct: int = 0
    predicted: int = 0
    gold: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(
            self.correct + other.correct,
            self.predicted + other.predicted,
            self.gold + other.gold,
        )

    @property
    def precision(self) -> float:
        return self.correct / self.predicted if self.predicted else 0.0

    @property
    def recall(self) -> float:
        return self.correct / self.gold if self.gold else 0.0

    @property
    def f1(self) -> float:
        return self.f_beta(1.0)

    def f_beta(self, beta: float) -> float:
        total = beta**2 * self.gold + self.predicted
        return (1 + beta**2) * self.correct / total if total else 0.0


def matches(predicted: Spans, gold: Spans) -> Mask:
    """Which of the predicted spans are gold spans, label included."""
    labels = sorted({*predicted.labels, *gold.labels})
    truth = gold.with_labels(labels).rows
    return among(predicted.with_labels(labels).rows, truth[truth[:, 0].argsort()])


def inner_and_outer(predicted: Spans, gold: Spans) -> list[tuple[Spans, Spans]]:
    """The predicted and the gold spans that lie inside a longer one, and the others.

    A right prediction goes where its gold entity does, and a wrong one by the other
    predictions. So the two scores add up to the whole.
    """
    is_right, theirs = matches(predicted, gold), inner_spans(gold)
    ours = np.where(is_right, inner_spans(predicted, gold), inner_spans(predicted))
    return [
        (predicted.take(ours), gold.take(theirs)),
        (predicted.take(~ours), gold.take(~theirs)),
    ]


def among(rows: Ints, gold: Ints) -> Mask:
    """`matches` for rows that number their labels alike. The gold's are in order."""
    found = np.zeros(len(rows), dtype=bool)
    open_rows, places = np.arange(len(rows)), gold[:, 0].searchsorted(rows[:, 0])
    # Once for flat gold, and once more for each further span that starts at a token.
    while len(open_rows := open_rows[places[open_rows] < len(gold)]):
        same = gold[places[open_rows]] == rows[open_rows]
        found[open_rows] = same.all(axis=1)
        open_rows = open_rows[same[:, 0] & ~found[open_rows]]
        places += 1
    return found


def score_by_label(
    predicted: Spans, gold: Spans, unknown: Mask | None = None
) -> dict[str, Score]:
    """A prediction that touches an unknown token is neither right nor wrong."""
    if unknown is not None:
        predicted = predicted.take(~predicted.touching(unknown))
    labels = sorted({*predicted.labels, *gold.labels})
    predicted, gold = predicted.with_labels(labels), gold.with_labels(labels)
    counts = [
        np.bincount(ids, minlength=len(labels)).tolist()
        for ids in (
            predicted.label_ids[matches(predicted, gold)],
            predicted.label_ids,
            gold.label_ids,
        )
    ]
    return {label: Score(*row) for label, *row in zip(labels, *counts, strict=True)}


def score(predicted: Spans, gold: Spans, unknown: Mask | None = None) -> Score:
    return sum(score_by_label(predicted, gold, unknown).values(), Score())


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
