"""Another spaCy pipeline as a system. It runs on its own Docs and vocab."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager

import spacy
from spacy.tokens import Doc

from spacy_ga_ensemble.components.external.shared_zone import SharedZone
from spacy_ga_ensemble.components.external.system import CharacterSpan, Excerpt


class SpacySystem:
    by_sentence = False
    # spaCy's parser and `ner` need about 1 GB for each 100,000 characters.
    longest_passage: int | None = 100_000

    def __init__(self, source: str) -> None:
        self._nlp = spacy.load(source)
        if not self._nlp.pipe_names:
            raise ValueError("it has no components")
        self._nlp.max_length = sys.maxsize  # the host has accepted the text
        self._setters = [n for n in self._nlp.pipe_names if self._sets_entities(n)]
        known = [getattr(self._nlp.get_pipe(n), "labels", ()) for n in self._setters]
        self.labels = tuple(sorted({label for labels in known for label in labels}))
        self.version: str | None = self._nlp.meta["version"]
        self._zone = SharedZone(self._nlp)

    def _sets_entities(self, name: str) -> bool:
        component = self._nlp.get_pipe(name)
        return (
            "doc.ents" in self._nlp.get_pipe_meta(name).assigns
            or getattr(component, "annotate_ents", None) is True  # a span_ruler
        )

    def memory_zone(self) -> AbstractContextManager[None]:
        return self._zone.entered()

    def find(self, passages: Sequence[Excerpt]) -> list[list[CharacterSpan]]:
        with self._zone.call():
            docs = self._nlp.pipe(passage.text for passage in passages)
            return [self._entities(doc) for doc in docs]

    def _entities(self, doc: Doc) -> list[CharacterSpan]:
        scores = self._scores(doc)
        places = [(e.start_char, e.end_char, e.label_) for e in doc.ents]
        return [CharacterSpan(*place, scores.get(place)) for place in places]

    def _scores(self, doc: Doc) -> dict[tuple[int, int, str], float]:
        """spaCy's `ner` has none. Our components keep theirs in a span group."""
        groups = [doc.spans[name] for name in self._setters if name in doc.spans]
        return {
            (span.start_char, span.end_char, span.label_): float(score)
            for group in groups
            for span, score in zip(group, group.attrs.get("scores", ()), strict=False)
        }
