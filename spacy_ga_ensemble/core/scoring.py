"""Entity-level exact-match scores, as conlleval and spaCy's `ents_f` count them."""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Mask
from spacy_ga_ensemble.core.nesting import inner_spans
from spacy_ga_ensemble.core.spans import Spans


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
    truth = set(gold)
    return np.fromiter((span in truth for span in predicted), bool, len(predicted))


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
