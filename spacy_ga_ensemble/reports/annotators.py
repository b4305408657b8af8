"""How far people agree, and how reliable each seems."""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints
from spacy_ga_ensemble.voting.crowd import Ballots


@dataclass(frozen=True)
class Annotator:
    texts: int
    entities: int
    agreement: float | None  # F1 against the others; None if they met on no entity
    # Estimates, which know nothing of an entity that everyone missed.
    precision: float | None
    recall: float | None


class Agreement:
    """F1 of one person against another, pooled over all pairs that saw a text."""

    def __init__(self, ballots: Ballots) -> None:
        self._ballots, self._votes = ballots, ballots.votes()
        self._extent, self._person, self._said = ballots.rows.T
        self._others = self._votes.sum(axis=1) - 1
        # For each label: the pairs that share an entity, of those in which one has it.
        entities = self._votes[:, 1:]
        self._shared = (entities * (entities - 1)).sum(axis=0)
        self._given = self._others @ entities

    @property
    def overall(self) -> float | None:
        return _ratio(self._shared.sum(), self._given.sum())

    @property
    def by_label(self) -> dict[str, float | None]:
        rates = map(_ratio, self._shared, self._given)
        return dict(zip(self._ballots.labels, rates, strict=True))

    @property
    def splits(self) -> Doubles:
        """(extents,): `4p(1 - p)` for each label that a share `p` of people gave."""
        shares = self._votes[:, 1:] / (self._others[:, None] + 1)
        return (4 * shares * (1 - shares)).sum(axis=1)

    def annotators(self, probabilities: Doubles, texts: Ints) -> list[Annotator]:
        """texts: how many each person saw."""
        extent, said = self._extent, self._said
        gave = said > 0
        entities, shared, compared, correct, true = (
            np.bincount(self._person, values, len(texts))
            for values in (
                gave,
                gave * (self._votes[extent, said] - 1),
                gave * (self._others[extent] - 1) + self._votes[:, 1:].sum(1)[extent],
                gave * probabilities[extent, said],
                1 - probabilities[extent, 0],
            )
        )
        return [
            Annotator(
                int(texts[i]),
                int(entities[i]),
                _ratio(2 * shared[i], compared[i]),
                _ratio(correct[i], entities[i]),
                _ratio(correct[i], true[i]),
            )
            for i in range(len(texts))
        ]


def _ratio(part: float, whole: float) -> float | None:
    return float(min(part / whole, 1)) if whole > 0 else None
