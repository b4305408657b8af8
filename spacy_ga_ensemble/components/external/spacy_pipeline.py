"""Another spaCy pipeline as a system. It runs on its own Docs and vocab."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager

import spacy
from spacy.tokens import Doc

from spacy_ga_ensemble.components.external.shared_zone import SharedZone
from spacy_ga_ensemble.components.external.system import CharacterSpan, Excerpt
from spacy_ga_ensemble.documents.entities import entity_scores, entity_setters


class SpacySystem:
    by_sentence = False
    # spaCy's parser and `ner` need about 1 GB for each 100,000 characters.
    longest_passage: int | None = 100_000

    def __init__(self, source: str) -> None:
        self._nlp = spacy.load(source)
        if not self._nlp.pipe_names:
            raise ValueError("it has no components")
        self._nlp.max_length = sys.maxsize  # the host has accepted the text
        setters = entity_setters(self._nlp)
        known = [getattr(self._nlp.get_pipe(n), "labels", ()) for n in setters]
        self.labels = tuple(sorted({label for labels in known for label in labels}))
        self.version: str | None = self._nlp.meta["version"]
        self._zone = SharedZone(self._nlp)

    def memory_zone(self) -> AbstractContextManager[None]:
        return self._zone.entered()

    def find(self, passages: Sequence[Excerpt]) -> list[list[CharacterSpan]]:
        with self._zone.call():
            docs = self._nlp.pipe(passage.text for passage in passages)
            return [self._entities(doc) for doc in docs]

    def _entities(self, doc: Doc) -> list[CharacterSpan]:
        scored = zip(doc.ents, entity_scores(self._nlp, doc), strict=True)
        return [CharacterSpan(e.start_char, e.end_char, e.label_, s) for e, s in scored]
