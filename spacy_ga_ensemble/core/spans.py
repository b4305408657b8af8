"""Labelled token ranges, and the ways in which they overlap."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, Keys, Mask

OUTSIDE = "O"

KINDS = ("holds", "crosses", "same words")
HOLDS, CROSSES, SAME_WORDS = range(3)
OUTERMOST, INNERMOST, SHORTEST = "outermost", "innermost", "shortest"

# A kind, the label of the outer span, and that of the other. "" stands for any label.
Overlap = tuple[str, str, str]
ANY_OVERLAP = frozenset((kind, "", "") for kind in KINDS)
View = str | tuple[str, ...]  # or the outermost spans of these labels


@dataclass(frozen=True, eq=False)
class Spans:
    """Entities over the tokens of one `Text`, in order of start.

    Iterating gives the first token, the end token and the label of each.
    """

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

    def scored(self) -> "Spans":
        """Without those whose score is NaN, which says that they have none."""
        return self if self.scores is None else self.take(~np.isnan(self.scores))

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


def overlapping_pairs(rows: Ints) -> tuple[Keys, Keys, Keys]:
    """The outer and the other row of each pair, and its kind. Rows go by their start.

    The outer one is the longer, or else the one that comes first.
    """
    places = np.arange(len(rows))
    later = rows[:, 0].searchsorted(rows[:, 1]) - places - 1
    first = places.repeat(later)
    second = first + 1 + np.arange(len(first)) - (later.cumsum() - later)[first]
    lengths = rows[:, 1] - rows[:, 0]
    turned = lengths[second] > lengths[first]
    outer, other = np.where(turned, second, first), np.where(turned, first, second)
    covers = (rows[outer, 0] <= rows[other, 0]) & (rows[other, 1] <= rows[outer, 1])
    same = lengths[outer] == lengths[other]
    return outer, other, np.where(covers, np.where(same, SAME_WORDS, HOLDS), CROSSES)


def is_flat(spans: Spans) -> bool:
    return bool((spans.ends[:-1] <= spans.starts[1:]).all())


def overlaps_in(groups: Iterable[Spans]) -> frozenset[Overlap]:
    """The ways in which spans of one group overlap."""
    found = set()
    for spans in groups:
        spans = Spans.from_triples(spans)
        outer, other, kinds = overlapping_pairs(spans.rows)
        ways = np.column_stack([kinds, spans.label_ids[outer], spans.label_ids[other]])
        for kind, a, b in np.unique(ways, axis=0).tolist():
            found.add((KINDS[kind], spans.labels[a], spans.labels[b]))
    return frozenset(found)


def inner_spans(spans: Spans, around: Spans | None = None) -> Mask:
    """Those that lie inside a longer one: of `around`, or else of the same spans."""
    around = spans if around is None else around
    if not len(around):
        return np.zeros(len(spans), dtype=bool)
    order = around.starts.argsort(kind="stable")
    reach = np.append(0, np.maximum.accumulate(around.ends[order]))
    earlier, as_early = (
        reach[around.starts[order].searchsorted(spans.starts, side)]  # type: ignore[call-overload]
        for side in ("left", "right")
    )
    return (earlier >= spans.ends) | (as_early > spans.ends)


def in_view(spans: Spans, view: View = OUTERMOST) -> Mask:
    """Spans that do not overlap, from the longest down or from the shortest up.

    Of two as long, the outermost view has the surer, and else the first.
    """
    kept = np.ones(len(spans), dtype=bool)
    if not isinstance(view, str):
        wanted = np.array([label in view for label in spans.labels], dtype=bool)
        kept = wanted[spans.label_ids]
    if is_flat(spans):
        return kept
    rivals = np.unique(np.append(*overlapping_pairs(spans.rows)[:2]))
    rivals = rivals[kept[rivals]]
    scores = np.zeros(len(spans)) if spans.scores is None else spans.scores
    rivals = rivals[np.lexsort((-scores[rivals], (spans.starts - spans.ends)[rivals]))]
    taken = bytearray(int(spans.ends.max()))
    for rival in rivals[:: -1 if view == INNERMOST else 1].tolist():
        start, end, _ = spans.rows[rival].tolist()
        kept[rival] = is_free = taken.find(1, start, end) < 0
        if is_free:
            taken[start:end] = b"\1" * (end - start)
    return kept
