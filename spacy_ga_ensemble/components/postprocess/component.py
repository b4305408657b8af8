"""The `ner_postprocess` component."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.training import Example

from spacy_ga_ensemble.components.batch_pipe import BatchPipe
from spacy_ga_ensemble.components.postprocess.mentions import Document, Entity
from spacy_ga_ensemble.components.postprocess.rare_sequences import (
    Pair,
    find_rare_sequences,
)
from spacy_ga_ensemble.components.postprocess.rules import Rules, documents_of
from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.core.storage import State, StoredFormat, require
from spacy_ga_ensemble.documents.batching import batches
from spacy_ga_ensemble.documents.doc_batch import DocBatch

_FORMAT = StoredFormat("post-processing rules", 1)
_FILE = "rules.zip"


class Postprocess(BatchPipe):
    """Corrects `doc.ents`, and the span group of a vote that set them."""

    def __init__(self, nlp: Language, name: str, rules: Rules, *, learns: bool) -> None:
        super().__init__(nlp, name)
        self.rules = rules
        self.learns = learns  # whether the rare sequences come from training

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
    ) -> None:
        """Learn the rare sequences. Examples with no entities change nothing."""
        if self.learns:
            references = (example.reference for example in get_examples())
            rare = find_rare_sequences(
                labelled
                for docs in batches(doc for doc in references if doc.ents)
                for labelled in _read(docs, DocBatch(docs))
            )
            self._learn(rare or self.rules.rare_sequences)

    def annotate(self, docs: Sequence[Doc], batch: DocBatch) -> None:
        offsets = batch.text.document_bounds
        for i, (document, entities) in enumerate(_read(docs, batch)):
            if self.rules.apply(document, entities) != entities:
                positions = batch.positions[offsets[i] : offsets[i + 1]]
                self._correct(docs[i], document, entities, positions)

    def _correct(
        self, doc: Doc, document: Document, entities: list[Entity], positions: Ints
    ) -> None:
        """Only the entities that change are touched, so the rest keep their ids."""

        def extent(entity: Entity) -> tuple[int, int, str]:
            start, last = positions[[entity.start, entity.end - 1]].tolist()
            return start, last + 1, entity.label

        groups, is_nested = self._vote_groups(doc)
        scores = _scores_in(groups[0] if groups else None)
        scored = [e._replace(score=scores.get(extent(e), 1.0)) for e in entities]
        known = set(scored)
        changes = [e for e in self.rules.apply(document, scored) if e not in known]
        new = [Span(doc, *extent(entity)) for entity in changes]
        taken = {i for span in new for i in range(span.start, span.end)}

        def stays(span: Span) -> bool:
            return taken.isdisjoint(range(span.start, span.end))

        replaced = [span for span in doc.ents if not stays(span)]
        doc.set_ents([], outside=replaced, default="unmodified")
        doc.set_ents(new, default="unmodified")
        # The rules see the outermost entities, so those inside them stay as they are.
        gone = {(s.start, s.end, s.label) for s in [*replaced, *new]}
        for group in groups:
            rows = [
                (s, scores.get((s.start, s.end, s.label_), 1.0))
                for s in group
                if stays(s) or (is_nested and (s.start, s.end, s.label) not in gone)
            ]
            rows += [(s, e.score) for s, e in zip(new, changes, strict=True)]
            rows.sort(key=lambda row: row[0].start)
            attrs = dict(group.attrs)
            if "scores" in attrs:
                attrs["scores"] = [score for _, score in rows]
            doc.spans[group.name] = SpanGroup(
                doc, name=group.name, attrs=attrs, spans=[span for span, _ in rows]
            )

    def _vote_groups(self, doc: Doc) -> tuple[list[SpanGroup], bool]:
        """The last vote's own and that of its spans key, and whether it has one."""
        for name in reversed(self.nlp.component_names):
            is_vote = self.nlp.get_pipe_meta(name).factory == "weighted_vote_ner"
            if is_vote and name in doc.spans:
                key = self.nlp.get_pipe_config(name).get("spans_key")
                names = [n for n in dict.fromkeys([name, key]) if n in doc.spans]
                return [doc.spans[n] for n in names], key is not None
        return [], False

    def _learn(self, pairs: Iterable[Pair]) -> None:
        if self.learns:
            self.rules = replace(self.rules, rare_sequences=frozenset(pairs))

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return _FORMAT.dump({"rare_sequences": sorted(self.rules.rare_sequences)})

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        self._learn(_FORMAT.load(data, self.name, _stored_pairs))
        return self

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        write_whole(Path(path, _FILE), self.to_bytes())

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        file = Path(path, _FILE)
        if not file.is_file():
            raise InputError("this component's rules file is missing.", file)
        self._learn(_FORMAT.load(file.read_bytes(), file, _stored_pairs))
        return self


def _read(
    docs: Sequence[Doc], batch: DocBatch
) -> Iterator[tuple[Document, list[Entity]]]:
    spaces = (~batch.kept).nonzero()[0]
    owners = batch.doc_bounds.searchsorted(spaces, "right") - 1
    places = spaces - batch.doc_bounds[owners]
    words_before = spaces - np.arange(len(spaces))
    line_starts = [
        word
        for doc, i, word in zip(owners, places.tolist(), words_before, strict=True)
        if "\n" in docs[doc][i].text
    ]
    entities = batch.from_docs(doc.ents for doc in docs)
    return documents_of(batch.text, entities, line_starts)


def _scores_in(group: SpanGroup | None) -> dict[tuple[int, int, str], float]:
    if group is None:
        return {}
    given = dict(enumerate(group.attrs.get("scores", ())))
    return {(s.start, s.end, s.label_): given.get(i, 1.0) for i, s in enumerate(group)}


def _stored_pairs(state: State) -> list[Pair]:
    pairs = [(first, second) for first, second in state["rare_sequences"]]
    require(
        all(type(label) is str for p in pairs for label in p), "a label is not text"
    )
    return pairs
