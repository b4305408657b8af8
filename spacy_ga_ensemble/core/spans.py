"""Labelled token ranges."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, Mask

OUTSIDE = "O"


@dataclass(frozen=True, eq=False)
class Spans:
    """Spans over the tokens of one `Text`, in order of start."""

    labels: tuple[str, ...]
    rows: Ints  # (spans, 3): first token, end token (exclusive), index into `labels`
    scores: Floats | None = None  # (spans,): the producer's confidence, from 0 to 1

    @classmethod
    def from_triples(
        cls,
        triples: Iterable[tuple[int, int, str]],
        labels: Sequence[str] | None = None,
    ) -> "Spans":
        ordered = sorted(set(triples))
        if labels is None:
            labels = sorted({label for _, _, label in ordered})
        index = {label: i for i, label in enumerate(labels)}
        rows = [(start, end, index[label]) for start, end, label in ordered]
        return cls(tuple(labels), np.array(rows, dtype=np.int32).reshape(-1, 3))

    @classmethod
    def concatenate(cls, parts: Sequence["Spans"]) -> "Spans":
        """Join spans over the same tokens. Scores stay if every part has them."""
        labels = sorted({label for part in parts for label in part.labels})
        rows = np.concatenate([part.with_labels(labels).rows for part in parts])
        scored = [part.scores for part in parts if part.scores is not None]
        complete = all(part.scores is not None or not len(part) for part in parts)
        scores = np.concatenate(scored) if scored and complete else None
        joined = cls(tuple(labels), rows, scores)
        return joined.take(np.lexsort(rows.T[::-1]).astype(np.int32))

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[tuple[int, int, str]]:
        for start, end, label in self.rows.tolist():
            yield start, end, self.labels[label]

    @property
    def starts(self) -> Ints:
        return self.rows[:, 0]

    @property
    def ends(self) -> Ints:
        return self.rows[:, 1]

    @property
    def label_ids(self) -> Ints:
        return self.rows[:, 2]

    def take(self, which: Mask | Ints) -> "Spans":
        scores = None if self.scores is None else self.scores[which]
        return Spans(self.labels, self.rows[which], scores)

    def with_labels(
        self, labels: Sequence[str], renamed: Mapping[str, str] | None = None
    ) -> "Spans":
        """Index by `labels`, after any renaming, and drop spans of other labels."""
        index = {label: i for i, label in enumerate(labels)}
        names = [(renamed or {}).get(label, label) for label in self.labels]
        new_ids = np.array([index.get(name, -1) for name in names], dtype=np.int32)
        rows = self.rows.copy()
        rows[:, 2] = new_ids[self.label_ids]
        return Spans(tuple(labels), rows, self.scores).take(rows[:, 2] >= 0)

    def moved(self, positions: Ints) -> "Spans":
        """The same spans, with token `i` now at `positions[i]`."""
        rows = self.rows.copy()
        rows[:, 0] = positions[self.starts]
        rows[:, 1] = positions[self.ends - 1] + 1
        return Spans(self.labels, rows, self.scores)

    def shifted(self, offset: int) -> "Spans":
        shift = np.array([offset, offset, 0], dtype=np.int32)
        return Spans(self.labels, self.rows + shift, self.scores)

    def touching(self, tokens: Mask) -> Mask:
        """Which spans hold at least one of the marked tokens."""
        marked_before = np.concatenate([[0], np.cumsum(tokens)])
        return marked_before[self.ends] > marked_before[self.starts]

    def within(self, tokens: Mask) -> "Spans":
        """The spans that lie wholly on marked tokens, numbered by those alone."""
        positions = np.cumsum(tokens, dtype=np.int32) - 1
        return self.take(~self.touching(~tokens)).moved(positions)
