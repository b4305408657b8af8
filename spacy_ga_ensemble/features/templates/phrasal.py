"""The phrase that a token is in, and the tags before it."""

from collections.abc import Sequence
from dataclasses import dataclass

from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.hashing import mixed
from spacy_ga_ensemble.features.recipe import TEMPLATES, PreviousTags
from spacy_ga_ensemble.features.source import MAX_OFFSET, Column
from spacy_ga_ensemble.features.templates.annotations import AnnotationSource
from spacy_ga_ensemble.features.templates.context import CONTEXT
from spacy_ga_ensemble.features.templates.evidence import (
    Cues,
    CueSource,
    capitals_about,
    neighbours,
)
from spacy_ga_ensemble.features.templates.group_settings import (
    WINDOW,
    check_switches,
    narrowed,
)
from spacy_ga_ensemble.features.templates.spelling import (
    CASE,
    FOLDED,
    NO_CASE,
    spelling_of,
)


@dataclass(frozen=True)
class Boundaries(CueSource, name="boundaries"):
    """Its "label" is a place in an entity: first, within, last or alone."""

    smoothing = 2.0
    strength = 0.6

    def tags(self, data: LabelledText) -> tuple[int, Ints]:
        places = TagSet(("entity",), "bilou")
        renamed = dict.fromkeys(data.entities.labels, "entity")
        entities = data.entities.with_labels(places.labels, renamed)
        return len(places), places.encode(entities, len(data.text))

    def cues(self, batch: Batch) -> Cues:
        spelling, capitals = spelling_of(batch), capitals_about(batch)
        words = [neighbours(batch, spelling[FOLDED], offset) for offset in (-1, 0, 1)]
        wanted = (capitals > 0) | (spelling[CASE] == NO_CASE)
        return Cues.of(capitals, *(mixed(row, capitals) * wanted for row in words))


@TEMPLATES.register("phrasal")
def phrasal(
    chunks: bool = False, window: Sequence[int] = WINDOW
) -> list[Column | PreviousTags]:
    """The preceding words' tags, where phrases begin and end, and chunks if asked."""
    check_switches(chunks=chunks)
    parts: list[Column | PreviousTags] = [
        PreviousTags(-narrowed(window, MAX_OFFSET)[0]),
        CONTEXT.at("run_place"),
        *Boundaries().across(["label"], narrowed(window, 1)),
        *Boundaries().verdicts(),
    ]
    if chunks:
        parts += AnnotationSource("chunk").across(["value"], narrowed(window, 1))
    return parts
