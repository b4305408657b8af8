"""Span groups, entities and other annotations, read from Docs and written to them.

Components tell one another things only through a group's `attrs`, so they work the
same in any pipeline that sources them, and on Docs that were saved.
"""

import dataclasses
import math
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, compress, repeat
from typing import Any

import numpy as np
from spacy.attrs import ENT_IOB
from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup

from spacy_ga_ensemble.core.arrays import Floats
from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.spans import OUTSIDE, Spans, in_view, is_flat
from spacy_ga_ensemble.core.text import LabelledText, Strings, Text
from spacy_ga_ensemble.corpus.doc_batch import DocBatch
from spacy_ga_ensemble.corpus.records import quoted
from spacy_ga_ensemble.pipeline.tracked_groups import (
    TrackedGroups,
    Unread,
    Written,
    group_attrs,
    is_unread,
)

# In a span group's attrs: its component also made these spans the Doc's entities.
SETS_ENTS = "sets_ents"

# Where users must put each annotation that features can read.
_PLACES = {
    "pos": "POS tags in `token.tag_`",
    "chunk": 'chunks in `doc.spans["chunks"]`',
    "zone": 'zones in `doc.spans["zones"]`',
    "topic": "a topic in `doc.cats`",
}


def write_groups(
    docs: Sequence[Doc], name: str, spans: Spans, batch: DocBatch, **noted: Any
) -> None:
    """Put the spans among the batch's outputs, and each Doc's in `doc.spans[name]`.

    noted: what goes in each group's `attrs`, beside the labels and scores.
    """
    batch.outputs[name], written = spans, Written(spans, batch, noted)
    for number, doc in enumerate(docs):
        TrackedGroups.of(doc, batch.doc_bounds).put(name, Unread(written, number))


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
    if (written := batch.outputs.get(name)) is not None and all(
        is_unread(doc, name, written, number) for number, doc in enumerate(docs)
    ):
        return written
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
            values.extend([math.nan] * len(group) if scores is None else scores)
        array = np.array(values, dtype=np.float32)
        if array.ndim == 1 and not math.isinf(sum(values)):
            return array
    except (TypeError, ValueError):
        pass
    raise EnsembleError(
        f"doc.spans[{name!r}].attrs['scores'] must hold a number from 0 to 1 for "
        "each span."
    )


def entities_of(doc: Doc, spans_key: str | None) -> Sequence[Span]:
    """Those in the group, which may overlap. A Doc without it has `doc.ents`."""
    if spans_key is not None and spans_key in doc.spans:
        return [span for span in doc.spans[spans_key] if span.label]
    return doc.ents


def write_entities(
    docs: Sequence[Doc],
    name: str,
    spans: Spans,
    batch: DocBatch,
    overwrite: bool = False,
    **noted: Any,
) -> None:
    """`write_groups`, and make the outermost of the spans the Docs' `ents`."""
    write_groups(docs, name, spans, batch, **noted, **{SETS_ENTS: True})
    shown = None if is_flat(spans) else in_view(spans)
    if not any(doc.has_annotation(ENT_IOB) for doc in docs if len(doc)):
        # Far sooner than a `Span` for each entity.
        batch.write_tags(docs, spans if shown is None else spans.take(shown))
        return
    outermost = repeat(True) if shown is None else iter(shown.tolist())
    for doc in docs:
        found = list(compress(doc.spans[name], outermost))
        earlier = () if overwrite else doc.ents
        if earlier:  # what earlier components set stays
            taken = {i for span in earlier for i in range(span.start, span.end)}
            found = [s for s in found if taken.isdisjoint(range(s.start, s.end))]
        doc.set_ents([*earlier, *found])


def entity_setters(nlp: Language) -> list[str]:
    """The enabled components that write `doc.ents`."""
    return [
        name
        for name, component in nlp.pipeline
        if "doc.ents" in nlp.get_pipe_meta(name).assigns
        or getattr(component, "annotate_ents", None) is True  # a span_ruler
        or getattr(component, "set_ents", None) is True  # a member
    ]


def scored_spans(
    doc: Doc, key: str | None, setters: Sequence[str] = (), nan: float | None = None
) -> list[tuple[Span, float | None]]:
    """The labelled spans of a group, once each and in order, or with no key `doc.ents`.

    setters: the components that set `doc.ents`. Ours keep the scores in their groups.
    nan: what to give for a NaN, by which a group says that one span has no score.
    """
    groups = [doc.spans[n] for n in ([key] if key else setters) if n in doc.spans]
    scores = {
        (span.start, span.end, span.label): nan if math.isnan(score) else float(score)
        for group in groups
        if len(given := group.attrs.get("scores", ())) == len(group)
        for span, score in zip(group, given, strict=True)
    }
    spans = _distinct(chain(*groups)) if key else doc.ents
    return [(span, scores.get((span.start, span.end, span.label))) for span in spans]


def _distinct(spans: Iterable[Span]) -> list[Span]:
    found = {(s.start, s.end, s.label_): s for s in spans if s.label and len(s)}
    return [found[place] for place in sorted(found)]


def joined_docs(docs: list[Doc]) -> Doc:
    """The pieces of one text. spaCy joins span groups, but drops their `attrs`."""
    left_out = ["user_data", "tensor"]
    whole = Doc.from_docs(docs, ensure_whitespace=False, exclude=left_out)  # type: ignore[call-arg]
    for name, group in whole.spans.items():
        attrs = [doc.spans[name].attrs for doc in docs if name in doc.spans]
        group.attrs.update(attrs[0])
        if scores := [float(p) for each in attrs for p in each.get("scores", ())]:
            group.attrs["scores"] = scores
    return whole


def confidence_of(span: Span) -> float | None:
    """`Span._.ga_ensemble_score`. It needs no pipeline, so it works on saved Docs."""
    names = [n for n, attrs in group_attrs(span.doc).items() if attrs.get(SETS_ENTS)]
    for name in reversed(names):
        group = span.doc.spans[name]
        place = bisect_left(group, span.start, key=lambda each: each.start)
        scores = group.attrs.get("scores", ())
        while place < len(group) == len(scores) and group[place].start == span.start:
            if (group[place].end, group[place].label) == (span.end, span.label):
                return None if math.isnan(scores[place]) else float(scores[place])
            place += 1
    return None


def _annotation(doc: Doc, name: str) -> list[str] | None:
    """Its value for each token, if the Doc has it."""
    if name == "pos":
        return [token.tag_ for token in doc] if doc.has_annotation("TAG") else None
    if name == "topic":
        topic = max(sorted(doc.cats), key=doc.cats.__getitem__, default=None)
        return None if topic is None else [topic] * len(doc)
    key, first, later = ("chunks", "B-", "I-") if name == "chunk" else ("zones", "", "")
    if key not in doc.spans:
        return None
    tags = [OUTSIDE] * len(doc)
    for span in doc.spans[key]:
        for i in range(span.start, span.end):
            tags[i] = (first if i == span.start else later) + span.label_
    return tags


def annotated_text(
    docs: Sequence[Doc], batch: DocBatch, names: Collection[str], needed_by: str
) -> Text:
    """The batch's text with these annotations, which every Doc must have."""
    annotations = {}
    for name in sorted(names):
        values: list[str] = []
        for doc in docs:
            found, place = _annotation(doc, name), _PLACES[name]
            if found is None and doc.text.strip():
                raise EnsembleError(
                    f"The {name!r} features of {needed_by} need {place}, and the text "
                    f"{quoted(doc[:8].text)} has none. Training takes them from the "
                    "corpus, and tagging from an earlier component. Or drop those "
                    "features."
                )
            values += found or [""] * len(doc)
        annotations[name] = Strings.from_list(values).take(batch.kept)
    return dataclasses.replace(batch.text, annotations=annotations)


def labelled_text(
    docs: Sequence[Doc],
    batch: DocBatch,
    text: Text | None = None,
    spans_key: str | None = None,
) -> LabelledText:
    """The Docs' entities, over the batch's text or an annotated copy of it."""
    entities = batch.from_docs(entities_of(doc, spans_key) for doc in docs)
    unknown = batch.token_attribute(docs, ENT_IOB) == 0
    if spans_key:
        # A span categorizer's Docs have the group alone.
        by_group = [
            spans_key in d.spans and not d.has_annotation("ENT_IOB") for d in docs
        ]
        unknown &= ~np.repeat(by_group, np.diff(batch.text.document_bounds))
    text = batch.text if text is None else text
    return LabelledText(text.unbroken(entities), entities, unknown)
