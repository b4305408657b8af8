"""Turning the records of each file into the Docs of one corpus."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
from spacy.tokens import Doc, DocBin

from spacy_ga_ensemble.core.errors import warn
from spacy_ga_ensemble.core.limits import MAX_LABELS
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.corpus import IOB_UNKNOWN, Corpus, Origin
from spacy_ga_ensemble.corpus.docs import annotate, doc_from_sentences, documents_of
from spacy_ga_ensemble.corpus.records import Record, Sentence
from spacy_ga_ensemble.corpus.source import Source
from spacy_ga_ensemble.corpus.tag_sequences import (
    Annotation,
    annotations_of,
    chunks_of,
)
from spacy_ga_ensemble.corpus.tag_spelling import is_number

Tokenizer = Callable[[str], Doc]


class CorpusBuilder:
    def __init__(
        self,
        corpus: Corpus,
        tokenizer: Tokenizer,
        label_map: Mapping[str, str],
        sentences_per_doc: int,
        *,
        lenient: bool = False,
    ) -> None:
        self._corpus = corpus
        self._tokenizer = tokenizer
        self._vocab = tokenizer("").vocab
        self._label_map = label_map
        self._numbered_tags = {k: v for k, v in label_map.items() if is_number(k)}
        self._sentences_per_doc = sentences_per_doc
        self._lenient = lenient
        self._labels_seen: set[str] = set()

    def add(self, records: Iterable[Record], source: Source) -> None:
        # A tag's meaning depends on the file's other tags, so sentences go together.
        sentences: list[Sentence] = []
        for record in records:
            if isinstance(record, Sentence):
                sentences.append(record)
                continue
            self._add_sentences(sentences, source)
            sentences = []
            if isinstance(record, DocBin):
                self._add_docbin(record, source)
        self._add_sentences(sentences, source)

    def warn_of_idle_map(self) -> None:
        names = self._label_map.keys() - self._numbered_tags.keys()
        if names and self._labels_seen and names.isdisjoint(self._labels_seen):
            warn(
                f"--label-map names none of the labels in {self._corpus.path}: "
                f"{', '.join(sorted(self._labels_seen))}."
            )

    def _add_sentences(self, sentences: Sequence[Sentence], source: Source) -> None:
        sentences = [sentence for sentence in sentences if sentence.words]
        if not sentences:
            return
        annotations = annotations_of(
            sentences, source, self._numbered_tags, lenient=self._lenient
        )
        for annotation in annotations:
            self._relabel(annotation, source)
        chunks = chunks_of(sentences)
        for part in documents_of(sentences, self._sentences_per_doc):
            doc = doc_from_sentences(
                self._vocab, sentences[part], annotations[part], chunks[part]
            )
            lines = list(chain.from_iterable(s.lines for s in sentences[part]))
            self._append(doc, source, lines)

    def _add_docbin(self, stored: DocBin, source: Source) -> None:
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

    def _relabel(self, annotation: Annotation, source: Source) -> None:
        kept = []
        for start, end, label in annotation.entities:
            self._labels_seen.add(label)
            new = self._label_map.get(label, label)
            if new != label:
                self._corpus.relabelled[label, new] += 1
            if new != OUTSIDE:
                kept.append((start, end, new))
        annotation.entities = kept
        if len(self._labels_seen) > MAX_LABELS:
            raise source.error(
                f"there are more than the limit of {MAX_LABELS:,} labels."
            )

    def _append(self, doc: Doc, source: Source, lines: Sequence[int]) -> None:
        self._corpus.append(doc)
        self._corpus.origins.append(Origin(source.path, np.array(lines, np.int32)))
