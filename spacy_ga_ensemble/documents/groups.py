"""Span groups, as members write them and the vote reads them."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup

from spacy_ga_ensemble.core.arrays import Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.documents.doc_batch import END_CHAR, START_CHAR, TOKEN, DocBatch
from spacy_ga_ensemble.documents.tracked_groups import TrackedGroups


def write_groups(
    docs: Sequence[Doc], name: str, spans: Spans, batch: DocBatch
) -> list[SpanGroup]:
    """Put the spans among the batch's outputs, and each Doc's in `doc.spans[name]`."""
    batch.outputs[name] = spans
    scores = None if spans.scores is None else spans.scores.tolist()
    cuts, written = [0] * (len(docs) + 1), []
    if len(spans):
        placed = np.empty((len(spans), 5), dtype=np.int32)
        bounds = np.empty(len(docs) + 1, dtype=np.int32)
        _in_docs(spans.rows, batch.places, batch.text.document_bounds, placed, bounds)
        cuts, rows = bounds.tolist(), placed.tolist()
    for number, (doc, (start, stop)) in enumerate(
        zip(docs, pairwise(cuts), strict=True)
    ):
        attrs: dict[str, Any] = {"labels": list(spans.labels)}
        if scores is not None:
            attrs["scores"] = scores[start:stop]
        group = SpanGroup(doc, name=name, attrs=attrs)
        if start < stop:
            _fill(group, doc, rows[start:stop], spans.labels)
        groups = TrackedGroups.of(doc, batch.doc_bounds)
        groups.data[name] = group  # past checks that cost as much as the group
        groups.unread[name], groups.is_retokenized[name] = (spans, number), False
        written.append(group)
    return written


def _fill(
    group: SpanGroup, doc: Doc, rows: Iterable[Sequence[int]], labels: Sequence[str]
) -> None:
    """A group copies what it is given, so one `Span`, slow to make, serves for all."""
    span: Any = Span(doc, 0, 0)
    append, hashes = group.append, {}
    for span.start, span.start_char, span.end, span.end_char, label in rows:
        if label not in hashes:
            hashes[label] = doc.vocab.strings.add(labels[label])
        span.label = hashes[label]
        append(span)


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


def read_groups(docs: Sequence[Doc], name: str, batch: DocBatch) -> Spans:
    """`doc.spans[name]` over the batch's text, in the groups' own order.

    Whitespace at a span's edges is trimmed, and spans with no label are left out.
    """
    if name in batch.outputs and all(
        getattr(doc.spans, "unread", {}).get(name) == (batch.outputs[name], number)
        for number, doc in enumerate(docs)
    ):
        return batch.outputs[name]
    groups = groups_of(docs, name)
    if any(getattr(doc.spans, "is_retokenized", {}).get(name) for doc in docs):
        raise EnsembleError(
            f"Tokens were merged or split after {name!r} ran, so its spans are not "
            "those that it proposed. Retokenize before members, or after the vote."
        )
    index: dict[str, int] = {"": -1}
    found = [
        (span.start, span.end, index.setdefault(span.label_, len(index) - 1))
        for group in groups
        for span in group
    ]
    rows = np.array(found, dtype=np.int32).reshape(-1, 3)
    rows = batch.text_rows(rows, list(map(len, groups)))
    spans = Spans(tuple(index)[1:], rows, _scores(groups, name))
    return spans.take((spans.starts < spans.ends) & (spans.label_ids >= 0))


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
def _in_docs(
    rows: Ints, places: Ints, text_bounds: Ints, placed: Ints, cuts: Ints
) -> None:
    """Write each span's start and end as a token and a character, and its label."""
    span = 0
    for doc in range(len(cuts)):
        while span < len(rows) and rows[span, 0] < text_bounds[doc]:
            first, last = places[rows[span, 0]], places[rows[span, 1] - 1]
            placed[span, 0], placed[span, 1] = first[TOKEN], first[START_CHAR]
            placed[span, 2], placed[span, 3] = last[TOKEN] + 1, last[END_CHAR]
            placed[span, 4] = rows[span, 2]
            span += 1
        cuts[doc] = span
