"""Span groups, as members write them and the vote reads them."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup

from spacy_ga_ensemble.core.arrays import Floats, Ints, Mask
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.documents.layout import END_CHAR, START_CHAR, TOKEN, Layout


class _Origin(NamedTuple):
    spans: Spans  # of the whole batch
    positions: Ints  # those of the batch's layout, by which it is known
    doc_number: int
    scores: list[float] | None


def _forgetting(method: Callable[..., Any]) -> Callable[..., Any]:
    def change(group: "_WrittenGroup", *args: Any, **kwargs: Any) -> Any:
        group.origin = None
        return method(group, *args, **kwargs)

    return change


class _WrittenGroup(SpanGroup):
    """A group that knows the arrays that it came from, until something changes it.

    Making a `Span` object for each span would cost more than the rest of the vote.
    """

    origin: _Origin | None = None
    token_count: int  # of the Doc, when the group was written

    append = _forgetting(SpanGroup.append)
    extend = _forgetting(SpanGroup.extend)
    from_bytes = _forgetting(SpanGroup.from_bytes)
    __setitem__ = _forgetting(SpanGroup.__setitem__)  # type: ignore
    __delitem__ = _forgetting(SpanGroup.__delitem__)  # type: ignore[attr-defined]
    __iadd__ = _forgetting(SpanGroup.__iadd__)  # type: ignore[attr-defined]


def write_groups(docs: Sequence[Doc], name: str, spans: Spans, layout: Layout) -> None:
    """Put each Doc's share of the spans in `doc.spans[name]`."""
    listed = None if spans.scores is None else spans.scores.tolist()
    stop, scores = 0, None
    owners: list[int] = []
    if len(spans.rows):
        placed = _in_docs(spans.rows, layout.places, layout.text.document_bounds)
        owners, *columns = placed.tolist()
        rows = zip(*columns, strict=True)
    for number, doc in enumerate(docs):
        first, stop = stop, bisect_right(owners, number)
        attrs: dict[str, Any] = {"labels": list(spans.labels)}
        if listed is not None:
            scores = listed[first:stop]
            attrs["scores"] = scores.copy()
        group = _WrittenGroup(doc, name=name, attrs=attrs)
        if first < stop:
            _fill(group, doc, islice(rows, stop - first), spans.labels)
        group.origin = _Origin(spans, layout.positions, number, scores)
        group.token_count = len(doc)
        doc.spans.data[name] = group  # past checks that cost as much as the group


def _fill(
    group: SpanGroup, doc: Doc, rows: Iterable[Sequence[int]], labels: Sequence[str]
) -> None:
    """A group copies what it is given, so one `Span`, slow to make, serves for all."""
    span: Any = Span(doc, 0, 0)
    append, hashes = SpanGroup.append, {}
    for span.start, span.start_char, span.end, span.end_char, label in rows:
        if label not in hashes:
            hashes[label] = doc.vocab.strings.add(labels[label])
        span.label = hashes[label]
        append(group, span)


def groups_of(docs: Sequence[Doc], name: str) -> list[SpanGroup]:
    try:
        return [doc.spans.data[name] for doc in docs]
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
    if (written := _as_written(groups, layout)) is not None:
        return written
    for doc, group in zip(docs, groups, strict=True):
        if getattr(group, "token_count", len(doc)) != len(doc):
            raise EnsembleError(
                f"Tokens were merged or split after {name!r} ran, so its spans point "
                "at the wrong words. Retokenize before members, or after the vote."
            )
    index: dict[str, int] = {"": -1}
    found = [
        (span.start, span.end, index.setdefault(span.label_, len(index) - 1))
        for group in groups
        for span in group
    ]
    rows = np.array(found, dtype=np.int32).reshape(-1, 3)
    sizes = np.array([len(group) for group in groups], dtype=np.int32)
    valid = _to_text(rows, sizes, layout.positions, layout.text.document_bounds)
    spans = Spans(tuple(index)[1:], rows, _scores(groups, name))
    return spans if valid.all() else spans.take(valid)


def _as_written(groups: Sequence[SpanGroup], layout: Layout) -> Spans | None:
    """The spans behind the groups, if one call wrote them all over this layout."""
    spans = None
    for number, group in enumerate(groups):
        origin = getattr(group, "origin", None)
        scores = group.attrs.get("scores")
        if (
            origin is None
            or origin.positions is not layout.positions
            or origin.doc_number != number
            or (number and origin.spans is not spans)
            or type(scores) is not type(origin.scores)
            or scores != origin.scores
        ):
            return None
        spans = origin.spans
    return spans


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
def _in_docs(rows: Ints, places: Ints, text_bounds: Ints) -> Ints:
    """(6, spans): the Doc, the start and end as a token and a character, the label."""
    placed = np.empty((6, len(rows)), dtype=np.int32)
    doc = 0
    for i in range(len(rows)):
        first, last = rows[i, 0], rows[i, 1] - 1
        while text_bounds[doc + 1] <= first:
            doc += 1
        placed[0, i], placed[5, i] = doc, rows[i, 2]
        placed[1, i], placed[2, i] = places[TOKEN, first], places[START_CHAR, first]
        placed[3, i], placed[4, i] = places[TOKEN, last] + 1, places[END_CHAR, last]
    return placed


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
