"""How the members differ from one another."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.voting.trial import Trial


@dataclass(frozen=True, eq=False)
class Diversity:
    names: tuple[str, ...]
    agreement: Doubles  # (members, members): F1 of one, with the other as gold
    alone: dict[str, int]  # gold entities that no other member found
    reach: float  # the share of gold entities that some member found

    @classmethod
    def of(cls, trial: Trial, members: Mapping[str, Spans]) -> "Diversity":
        labels = sorted({label for spans in members.values() for label in spans.labels})
        judged = [trial.judged(spans.with_labels(labels)) for spans in members.values()]
        rows = np.concatenate([spans.rows for spans, _ in judged]).astype(np.int64)
        keys = (rows[:, 0] * (len(trial.text) + 1) + rows[:, 1]) * len(labels) + rows[
            :, 2
        ]
        _, firsts, entities = np.unique(keys, return_index=True, return_inverse=True)
        owners = np.repeat(np.arange(len(judged)), [len(spans) for spans, _ in judged])
        shape = len(judged), len(firsts)
        found = csr_array((np.ones(len(keys)), (owners, entities)), shape).sign()
        shared = (found @ found.T).toarray()
        sizes = shared.diagonal()[:, None] + shared.diagonal()
        is_gold = np.concatenate([correct for _, correct in judged])[firsts]
        alone = found @ (is_gold & (found.sum(axis=0) == 1))
        return cls(
            tuple(members),
            np.where(sizes > 0, 2 * shared / np.maximum(sizes, 1), 1.0),
            dict(zip(members, alone.astype(int).tolist(), strict=True)),
            int(is_gold.sum()) / len(trial.gold.entities),
        )

    def closest(self, name: str) -> tuple[str, float] | None:
        own = self.names.index(name)
        row = zip(self.names, self.agreement[own].tolist(), strict=True)
        others = (pair for pair in row if pair[0] != name)
        return max(others, key=lambda pair: pair[1], default=None)
