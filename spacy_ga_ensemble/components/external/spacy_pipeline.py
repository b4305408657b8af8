"""Another spaCy pipeline as a system. It runs on its own Docs and vocab."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager

import spacy
from spacy.language import Language
from spacy.tokens import Doc, SpanGroup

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
        self._key, writers = _group_of(self._nlp, setters)
        known = [getattr(self._nlp.get_pipe(n), "labels", ()) for n in writers]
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
        if self._key is None:
            spans, scores = list(doc.ents), entity_scores(self._nlp, doc)
        else:
            group = doc.spans.get(self._key) or SpanGroup(doc)
            spans, scores = list(group), [*map(float, group.attrs.get("scores", ()))]
            if len(scores) != len(spans):
                scores = [None] * len(spans)
        scored = zip(spans, scores, strict=True)
        return [CharacterSpan(e.start_char, e.end_char, e.label_, s) for e, s in scored]


def _group_of(nlp: Language, setters: list[str]) -> tuple[str | None, list[str]]:
    """The span group to read, or None for `doc.ents`, and the components behind it."""
    keys = {name: nlp.get_pipe_config(name).get("spans_key") for name in nlp.pipe_names}
    # A nested vote's group holds its entities. Other groups count only without any.
    votes = [n for n in setters if nlp.get_pipe_meta(n).factory == "weighted_vote_ner"]
    key = next(filter(None, map(keys.get, reversed(votes if setters else keys))), None)
    return key, [name for name in keys if keys[name] == key] if key else setters
