"""The three rules in their order, over a `Text` and its `Spans`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spacy_ga_ensemble.components.postprocess.acronyms import relabel_acronyms
from spacy_ga_ensemble.components.postprocess.family_names import relabel_family_names
from spacy_ga_ensemble.components.postprocess.mentions import Document, Entity
from spacy_ga_ensemble.components.postprocess.rare_sequences import (
    Pair,
    join_rare_sequences,
)
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.features.characters import normalise

_ENDS = ("first", "last")


@dataclass(frozen=True)
class Rules:
    """By default no rule is on."""

    family_names: bool = False
    rare_sequences: frozenset[Pair] = frozenset()
    acronyms: bool = False
    person_labels: frozenset[str] = frozenset({"PER", "PERSON"})
    acronym_labels: frozenset[str] | None = None  # None: all but the person labels
    family_name: str = "last"
    head: str = "first"

    def __post_init__(self) -> None:
        for setting, end in {
            "family_name": self.family_name,
            "head": self.head,
        }.items():
            if end not in _ENDS:
                raise EnsembleError(f'`{setting}` is "first" or "last", not {end!r}.')

    def apply(self, document: Document, entities: Sequence[Entity]) -> list[Entity]:
        if self.family_names:
            first = self.family_name == "first"
            entities = relabel_family_names(
                document, entities, self.person_labels, first
            )
        if self.rare_sequences:
            entities = join_rare_sequences(
                document, entities, self.rare_sequences, self.head
            )
        if self.acronyms:
            entities = relabel_acronyms(document, entities, self._has_acronyms)
        return list(entities)

    def apply_to_text(self, text: Text, spans: Spans) -> Spans:
        results = [self.apply(*each) for each in documents_of(text, spans)]
        return Spans.from_triples(
            (offset + entity.start, offset + entity.end, entity.label)
            for offset, entities in zip(
                text.document_bounds.tolist(), results, strict=False
            )
            for entity in entities
        )

    def _has_acronyms(self, label: str) -> bool:
        if self.acronym_labels is None:
            return label not in self.person_labels
        return label in self.acronym_labels


def documents_of(
    text: Text, spans: Spans, line_starts: Sequence[int] = ()
) -> Iterator[tuple[Document, list[Entity]]]:
    """Each document with its entities, counted from its own first word."""
    distinct = [normalise(word) for word in text.words.distinct]
    breaks = np.union1d(text.sentence_bounds, np.array(line_starts, dtype=np.int32))
    triples = list(spans)
    cuts = spans.starts.searchsorted(text.document_bounds).tolist()
    for (start, end), (first, last) in zip(
        pairwise(text.document_bounds.tolist()), pairwise(cuts), strict=True
    ):
        words = [distinct[i] for i in text.words.ids[start:end].tolist()]
        own = breaks[breaks.searchsorted(start) : breaks.searchsorted(end, "right")]
        entities = [
            Entity(a - start, b - start, label) for a, b, label in triples[first:last]
        ]
        yield Document(words, (own - start).tolist()), entities
