"""Spans that overlap: the ways in which they do, and flat views of them."""

from collections.abc import Iterable

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys, Mask
from spacy_ga_ensemble.core.spans import Spans

KINDS = ("holds", "crosses", "same words")
HOLDS, CROSSES, SAME_WORDS = range(3)
OUTERMOST, INNERMOST, SHORTEST = "outermost", "innermost", "shortest"

# A kind, the label of the outer span, and that of the other. "" stands for any label.
Overlap = tuple[str, str, str]
ANY_OVERLAP = frozenset((kind, "", "") for kind in KINDS)
View = str | tuple[str, ...]  # or the outermost spans of these labels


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
        kept = np.array([label in view for label in spans.labels], bool)[
            spans.label_ids
        ]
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
