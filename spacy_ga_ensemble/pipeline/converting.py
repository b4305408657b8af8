"""From Docs to the texts that writers take, and from one format to another."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path

from spacy.tokens import Doc

from spacy_ga_ensemble.core.errors import warn
from spacy_ga_ensemble.core.outputs import check_outputs
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.corpus.corpus import Corpus
from spacy_ga_ensemble.corpus.doc_batch import DocBatch
from spacy_ga_ensemble.corpus.raw_text import Heading, corpus_headings
from spacy_ga_ensemble.corpus.reading import CorpusOptions
from spacy_ga_ensemble.corpus.writing.formats import format_for
from spacy_ga_ensemble.corpus.writing.tagged import TaggedText, TextSpan, text_spans
from spacy_ga_ensemble.pipeline.annotations import entities_of, write_entities
from spacy_ga_ensemble.pipeline.token_map import without_entities

_GROUP = "vote"


def doc_texts(
    doc: Doc,
    spans: Sequence[TextSpan],
    headings: Sequence[Heading],
    *,
    starts_document: bool,
    has_unknown: bool = False,
    text: str | None = None,
) -> Iterator[TaggedText]:
    """The whole Doc under one heading, or else each sentence under its own.

    text: the Doc's, if it is at hand, since a Doc is slow to give it.
    """
    if len(headings) == 1:
        if text is None:
            # Tokens that came without their spacing all have a space after them.
            text = doc[:].text if doc.has_unknown_spaces else doc.text
        yield TaggedText(
            text, spans, *headings[0], doc[:], starts_document, has_unknown
        )
        return
    starts = [span.start for span in spans]
    for sentence, heading in zip(doc.sents, headings, strict=False):
        first, last = sentence.start_char, sentence.end_char
        inside = [
            span._replace(start=span.start - first, end=min(span.end, last) - first)
            for span in spans[bisect_left(starts, first) : bisect_left(starts, last)]
        ]
        is_marked = starts_document and sentence.start == 0
        yield TaggedText(
            sentence.text, inside, *heading, sentence, is_marked, has_unknown
        )


def write_corpus(docs: Corpus, output: Path, spans_key: str | None = None) -> None:
    """With its own entities, in the format of the output's suffix."""
    written = format_for(output)
    if (unknown := docs.counts.unknown_tokens) and not written.is_corpus:
        warn(
            f"{unknown:,} unknown tokens will count as outside any entity, since "
            f"{output.suffix} cannot mark them. .spacy and .conll can."
        )
    texts: list[TaggedText] = []
    for doc, (origin, headings) in zip(docs, corpus_headings(docs), strict=True):
        spans = text_spans(entities_of(doc, spans_key))
        texts += doc_texts(
            doc, spans, headings, starts_document=origin.is_marked, has_unknown=True
        )
    written.write(output, texts)


def predicted_texts(
    docs: Sequence[Doc], entities: Spans, spans_key: str | None = None
) -> list[TaggedText]:
    """A corpus with these entities in place of its own. Its Docs are not changed."""
    copies = [without_entities(doc, doc.vocab) for doc in docs]
    name = spans_key or _GROUP
    write_entities(copies, name, entities, DocBatch(copies), overwrite=True)
    texts: list[TaggedText] = []
    for doc, copy, (origin, headings) in zip(
        docs, copies, corpus_headings(docs), strict=True
    ):
        copy.has_unknown_spaces, group = doc.has_unknown_spaces, copy.spans[name]
        scores = (None if math.isnan(p) else p for p in group.attrs.get("scores", ()))
        spans = text_spans(group, scores)
        texts += doc_texts(copy, spans, headings, starts_document=origin.is_marked)
    return texts


def convert(
    source: Path, output: Path, options: CorpusOptions, *, overwrite: bool = False
) -> Corpus:
    """Write a file or folder in the format of the output's suffix, and return it."""
    format_for(output)  # before the slow reading
    inputs = [source, options.label_map]
    check_outputs([(output, None)], inputs, overwrite=overwrite, new_inside=True)
    corpus = options.read(source, quiet=True)
    if not corpus.counts.entities:
        warn(f"{source} has no entities.")
    write_corpus(corpus, output, options.spans_key)
    return corpus
