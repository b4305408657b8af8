"""Span groups, as members write them and the vote reads them."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup

from spacy_ga_ensemble.core.arrays import Floats, Ints, Mask
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.pipeline.docs import Layout


def _forgetting(method: Callable[..., Any]) -> Callable[..., Any]:
    def change(group: "_ListedGroup", *args: Any, **kwargs: Any) -> Any:
        group.listing = None
        return method(group, *args, **kwargs)

    return change


class _ListedGroup(SpanGroup):
    """A group that also has its spans as an array, until something changes it.

    Making a `Span` object for each span would cost more than the rest of the vote.
    """

    listing: tuple[tuple[str, ...], Ints] | None = None  # labels and rows
    token_count: int  # of the Doc, when the group was written

    append = _forgetting(SpanGroup.append)
    extend = _forgetting(SpanGroup.extend)
    from_bytes = _forgetting(SpanGroup.from_bytes)
    __setitem__ = _forgetting(SpanGroup.__setitem__)  # type: ignore
    __delitem__ = _forgetting(SpanGroup.__delitem__)  # type: ignore[attr-defined]
    __iadd__ = _forgetting(SpanGroup.__iadd__)  # type: ignore[attr-defined]


def write_groups(
    docs: Sequence[Doc], name: str, spans: Spans, layout: Layout
) -> list[list[Span]]:
    """Put each Doc's share of the spans in `doc.spans[name]`, and return the shares."""
    labels = spans.labels
    rows = _in_docs(spans.rows, layout.positions)
    listed = rows.tolist()
    scores = None if spans.scores is None else spans.scores.tolist()
    vocab, ids = None, []
    shares = []
    for doc, (first, last) in zip(docs, pairwise(layout.cuts(spans)), strict=True):
        if doc.vocab is not vocab and first < last:
            vocab, ids = doc.vocab, [doc.vocab.strings.add(label) for label in labels]
        share = [Span(doc, start, end, ids[i]) for start, end, i in listed[first:last]]
        attrs: dict[str, Any] = {"labels": list(labels)}
        if scores is not None:
            attrs["scores"] = scores[first:last]
        group = _ListedGroup(doc, name=name, attrs=attrs, spans=share)
        group.listing = labels, rows[first:last]
        group.token_count = len(doc)
        doc.spans[name] = group
        shares.append(share)
    return shares


def groups_of(docs: Sequence[Doc], name: str) -> list[SpanGroup]:
    try:
        return [doc.spans[name] for doc in docs]
    except KeyError:
        present = next(sorted(doc.spans) for doc in docs if name not in doc.spans)
        raise EnsembleError(
            f"The vote has the member {name!r}, but doc.spans[{name!r}] is missing. "
            "A member must come before the vote, be enabled, and write its span group "
            f"even when it is empty. This Doc has: {', '.join(present) or 'no groups'}."
        ) from None


def read_groups(docs: Sequence[Doc], name: str, layout: Layout) -> Spans:
    """`doc.spans[name]` over the layout's text, in the groups' own order.

    Whitespace at a span's edges is trimmed, and spans with no label are left out.
    """
    groups = groups_of(docs, name)
    for doc, group in zip(docs, groups, strict=True):
        if getattr(group, "token_count", len(doc)) != len(doc):
            raise EnsembleError(
                f"Tokens were merged or split after {name!r} ran, so its spans point "
                "at the wrong words. Retokenize before members, or after the vote."
            )
    listings: list[Any] = [getattr(group, "listing", None) for group in groups]
    if len(docs) == 1 and listings[0] and len(layout.text) == len(docs[0]):
        # One text at a time is common, and then this is most of the vote's work.
        labels, rows = listings[0]
        return Spans(labels, rows, _scores(groups, name) if len(rows) else None)
    if all(listings) and len({listing[0] for listing in listings}) == 1:
        labels = listings[0][0]
        rows = np.concatenate([listing[1] for listing in listings])
    else:
        index: dict[str, int] = {"": -1}
        found = [
            (span.start, span.end, index.setdefault(span.label_, len(index) - 1))
            for group in groups
            for span in group
        ]
        labels, rows = tuple(index)[1:], np.array(found, dtype=np.int32).reshape(-1, 3)
    sizes = np.array([len(group) for group in groups], dtype=np.int32)
    valid = _to_text(rows, sizes, layout.positions, layout.text.document_bounds)
    spans = Spans(labels, rows, _scores(groups, name))
    return spans if valid.all() else spans.take(valid)


def _scores(groups: Sequence[SpanGroup], name: str) -> Floats | None:
    given = [group.attrs.get("scores") for group in groups]
    if all(scores is None for scores in given):
        return None
    values: list[float] = []
    try:
        for group, scores in zip(groups, given, strict=True):
            if scores is not None and len(scores) != len(group):
                warn(
                    f"doc.spans[{name!r}] lacks one score for each span: ignored them."
                )
                scores = None
            values.extend([1.0] * len(group) if scores is None else scores)
        array = np.array(values, dtype=np.float32)
        if array.ndim == 1 and math.isfinite(sum(values)):
            return array
    except (TypeError, ValueError):
        pass
    raise EnsembleError(
        f"doc.spans[{name!r}].attrs['scores'] must hold a number from 0 to 1 for "
        "each span."
    )


@compiled
def _in_docs(rows: Ints, positions: Ints) -> Ints:
    moved = rows.copy()
    for i in range(len(rows)):
        moved[i, 0] = positions[rows[i, 0]]
        moved[i, 1] = positions[rows[i, 1] - 1] + 1
    return moved


@compiled
def _to_text(rows: Ints, sizes: Ints, positions: Ints, text_bounds: Ints) -> Mask:
    """Renumber `rows` in place, and mark those that still hold a word and a label."""
    valid = np.empty(len(rows), dtype=np.bool_)
    first = 0
    for doc, size in enumerate(sizes):
        words = positions[text_bounds[doc] : text_bounds[doc + 1]]
        for i in range(first, first + size):
            for edge in range(2):
                rows[i, edge] = text_bounds[doc] + np.searchsorted(words, rows[i, edge])
            valid[i] = rows[i, 0] < rows[i, 1] and rows[i, 2] >= 0
        first += size
    return valid
