"""Turning the records of each file into the Docs of one corpus."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from spacy.tokens import Doc, DocBin

from spacy_ga_ensemble.core.errors import warn
from spacy_ga_ensemble.core.limits import MAX_LABELS
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.alignment import align
from spacy_ga_ensemble.corpus.corpus import IOB_UNKNOWN, Corpus
from spacy_ga_ensemble.corpus.docs import (
    annotate,
    doc_from_sentences,
    documents_of,
    without_empty,
)
from spacy_ga_ensemble.corpus.json_values import whole_characters
from spacy_ga_ensemble.corpus.label_map import whole_tags
from spacy_ga_ensemble.corpus.records import Passage, Record, Sentence
from spacy_ga_ensemble.corpus.repairs import RepairKind
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tag_sequences import (
    Annotation,
    annotations_of,
    chunks_of,
)
from spacy_ga_ensemble.corpus.tag_spelling import is_number
from spacy_ga_ensemble.corpus.token_list import Origin
from spacy_ga_ensemble.corpus.tokenizing import tokenized

NUMBERED = RepairKind("label that is a number", "kept, but --label-map can name it")


class CorpusBuilder:
    def __init__(
        self, corpus: Corpus, label_map: Mapping[str, str], sentences_per_doc: int
    ) -> None:
        self._corpus = corpus
        self._vocab = corpus.tokenizer("").vocab
        self._label_map = label_map
        self._whole_tags = whole_tags(label_map)
        self._sentences_per_doc = sentences_per_doc
        self._labels_seen: set[str] = set()

    def add(self, records: Iterable[Record], source: SourceFile) -> None:
        # A tag's meaning depends on the file's other tags, so sentences go together.
        sentences: list[Sentence] = []
        for record in records:
            if isinstance(record, Sentence):
                sentences.append(record)
                continue
            self._add_sentences(sentences, source)
            sentences = []
            if isinstance(record, Passage):
                self._add_passage(record, source)
            else:
                self._add_docbin(record, source)
        self._add_sentences(sentences, source)

    def warn_of_idle_map(self) -> None:
        names = self._label_map.keys() - self._whole_tags.keys()
        if names and self._labels_seen and names.isdisjoint(self._labels_seen):
            warn(
                f"--label-map names none of the labels in {self._corpus.path}: "
                f"{', '.join(sorted(self._labels_seen))}."
            )

    def _add_sentences(self, sentences: Sequence[Sentence], source: SourceFile) -> None:
        sentences = without_empty(sentences)
        if not sentences:
            return
        if not source.needs_tags:
            sentences = [replace(sentence, tags=[]) for sentence in sentences]
        annotations = annotations_of(sentences, source, self._whole_tags)
        for annotation in annotations:
            self._relabel(annotation, source)
        chunks = chunks_of(sentences)
        for part in documents_of(sentences, self._sentences_per_doc):
            doc = doc_from_sentences(
                self._vocab, sentences[part], annotations[part], chunks[part]
            )
            lines = list(chain.from_iterable(s.lines for s in sentences[part]))
            is_marked = sentences[part.start].starts_document
            kept = [sentence.kept for sentence in sentences[part]]
            self._append(doc, source, lines, is_marked, kept)

    def _add_passage(self, passage: Passage, source: SourceFile) -> None:
        if not source.needs_tags:
            passage = replace(passage, mentions=[], is_complete=False)
        # Labels change first, so that a dropped span hides none nested in it.
        mentions = []
        for mention in passage.mentions:
            label = mention.label and self._new_label(mention.label, source)
            if label and is_number(label):
                source.repair(NUMBERED, mention.line or passage.line, label)
            if label != OUTSIDE:
                mentions.append(mention._replace(label=label))
        text = whole_characters(passage.text, source, passage.line)
        passage = replace(passage, text=text, mentions=mentions)
        doc = tokenized(passage, self._corpus.tokenizer, self._vocab, source)
        annotate(doc, align(passage, doc, source))
        if len(doc):
            self._append(
                doc, source, [passage.line or 0] * len(doc), False, [passage.kept]
            )

    def _add_docbin(self, stored: DocBin, source: SourceFile) -> None:
        try:
            docs = [(doc, doc.ents) for doc in stored.get_docs(self._vocab)]
        except (ValueError, LookupError, TypeError) as error:
            raise source.error(f"this .spacy file is damaged: {error}") from None
        for doc, ents in docs:
            entities = [(ent.start, ent.end, ent.label_) for ent in ents]
            annotation = Annotation(entities)
            self._relabel(annotation, source)
            if annotation.entities != entities:
                unknown = np.flatnonzero(doc.to_array("ENT_IOB") == IOB_UNKNOWN)
                annotate(doc, Annotation(annotation.entities, unknown.tolist()))
            self._append(doc, source, [0] * len(doc))

    def _relabel(self, annotation: Annotation, source: SourceFile) -> None:
        annotation.entities = [
            (start, end, new)
            for start, end, label in annotation.entities
            if (new := self._new_label(label, source)) != OUTSIDE
        ]

    def _new_label(self, label: str, source: SourceFile) -> str:
        self._labels_seen.add(label)
        if len(self._labels_seen) > MAX_LABELS:
            raise source.error(
                f"there are more than the limit of {MAX_LABELS:,} labels."
            )
        new = self._label_map.get(label, label)
        if new != label:
            self._corpus.relabelled[label, new] += 1
        return new

    def _append(
        self,
        doc: Doc,
        source: SourceFile,
        lines: Sequence[int],
        is_marked: bool = False,
        kept: Sequence[Mapping[str, Any] | None] = (),
    ) -> None:
        self._corpus.append(doc)
        self._corpus.origins.append(
            Origin(
                source.path, source.encoding, np.array(lines, np.int32), is_marked, kept
            )
        )
