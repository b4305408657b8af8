"""Gold entities, POS tags, chunks, zones and topics, read from Docs."""

import dataclasses
from collections.abc import Callable, Collection, Sequence

import numpy as np
from spacy.attrs import ENT_IOB
from spacy.tokens import Doc

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.core.text import LabelledText, Strings, Text
from spacy_ga_ensemble.documents.doc_batch import DocBatch
from spacy_ga_ensemble.documents.entities import entities_of


def _pos(doc: Doc) -> list[str] | None:
    return [token.tag_ for token in doc] if doc.has_annotation("TAG") else None


def _span_tags(doc: Doc, key: str, first: str, later: str) -> list[str] | None:
    if key not in doc.spans:
        return None
    tags = [OUTSIDE] * len(doc)
    for span in doc.spans[key]:
        for i in range(span.start, span.end):
            tags[i] = (first if i == span.start else later) + span.label_
    return tags


def _topic(doc: Doc) -> list[str] | None:
    return (
        [max(sorted(doc.cats), key=doc.cats.__getitem__)] * len(doc)
        if doc.cats
        else None
    )


# How each is read, and where users must put it.
_READERS: dict[str, tuple[Callable[[Doc], list[str] | None], str]] = {
    "pos": (_pos, "POS tags in `token.tag_`"),
    "chunk": (
        lambda doc: _span_tags(doc, "chunks", "B-", "I-"),
        'chunks in `doc.spans["chunks"]`',
    ),
    "zone": (
        lambda doc: _span_tags(doc, "zones", "", ""),
        'zones in `doc.spans["zones"]`',
    ),
    "topic": (_topic, "a topic in `doc.cats`"),
}


def annotated_text(
    docs: Sequence[Doc], batch: DocBatch, names: Collection[str], needed_by: str
) -> Text:
    """The batch's text with these annotations, which every Doc must have."""
    annotations = {}
    for name in sorted(names):
        read, place = _READERS[name]
        values: list[str] = []
        for doc in docs:
            found = read(doc)
            if found is None and doc.text.strip():
                raise EnsembleError(
                    f"The {name!r} features of {needed_by} need {place}, and the text "
                    f"{doc[:8].text!r} has none. Training takes them from the corpus, "
                    "and tagging from an earlier component. Or drop those features."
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
