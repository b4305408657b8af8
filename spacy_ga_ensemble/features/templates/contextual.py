"""Where a token stands, and the trigger words around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Keys, owners_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.features.hashing import EDGE, mixed
from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import MAX_OFFSET, Column, Source
from spacy_ga_ensemble.features.templates.annotations import AnnotationSource
from spacy_ga_ensemble.features.templates.context import (
    CONTEXT,
    OPENING,
    PATTERN,
    RUN_AFTER,
    RUN_BEFORE,
    RUN_PLACE,
    context_of,
)
from spacy_ga_ensemble.features.templates.evidence import (
    Cues,
    CueSource,
    is_capitalised,
    may_be_name,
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
    PREFIXES,
    SUFFIXES,
    TITLE_CASE,
    spelling_of,
)

_DISTANCES = (1, 2, 3, 5, 8, 15)
_QUOTES = frozenset(['"', "``", "''", *"“”„«»「」"])
# A row of `spelling_of`, and the offset of the word that it is read from.
_TRIGGER_PARTS = (
    (PREFIXES + 4, -1),
    (PREFIXES + 3, 1),
    (PREFIXES + 5, 1),
    (SUFFIXES + 2, 1),
    (PREFIXES + 4, 2),
)
_BRACKETS = {"(": 1, ")": -1, "[": 1, "]": -1}


@dataclass(frozen=True)
class Position(Source, name="position"):
    fields = ("from_start", "from_end", "sentence", "quoted", "bracketed")

    def values(self, batch: Batch, fitted: Any) -> Keys:
        text = batch.text
        bounds, words = text.sentence_bounds, text.words
        sentences = owners_of(bounds)
        starts, tokens = bounds[sentences], np.arange(len(text))
        openings = text.document_bounds[owners_of(text.document_bounds)]
        distances = [
            tokens - starts,
            bounds[sentences + 1] - 1 - tokens,
            sentences - sentences[openings],
        ]

        def earlier_in_sentence(steps: list[int]) -> Keys:
            by_token = np.array(steps, dtype=np.int64)[words.ids]
            before = by_token.cumsum() - by_token
            return before - before[starts]

        quotes = earlier_in_sentence([word in _QUOTES for word in words.distinct])
        depths = earlier_in_sentence(
            [_BRACKETS.get(word, 0) for word in words.distinct]
        )
        return np.array([*np.digitize(distances, _DISTANCES), quotes % 2, depths > 0])


@dataclass(frozen=True)
class Triggers(CueSource, name="triggers"):
    """The frequent words at these offsets, and a sentence's edge beside the token."""

    offsets: tuple[int, ...]
    min_count = 3
    smoothing = 5.0
    strength = 0.7

    def cues(self, batch: Batch) -> Cues:
        spelling = spelling_of(batch)
        # "Mr" says much of a capitalised word after it, and little of any other.
        cases = np.where(is_capitalised(spelling[CASE]), TITLE_CASE, spelling[CASE])
        rows = []
        for offset in self.offsets:
            words = neighbours(batch, spelling[FOLDED], offset)
            rows.append(mixed(words, cases) * ((words != EDGE) | (abs(offset) == 1)))
        return Cues.of(*rows)


@dataclass(frozen=True)
class StemTriggers(CueSource, name="stem_triggers"):
    """Parts of the uncapitalised words about a name, for languages that inflect."""

    min_count = 2
    smoothing = 3.0
    strength = 0.6

    def cues(self, batch: Batch) -> Cues:
        spelling = spelling_of(batch)
        plain, names = ~is_capitalised(spelling[CASE]), may_be_name(spelling[CASE])
        rows = []
        for part, offset in _TRIGGER_PARTS:
            keys = neighbours(batch, spelling[part] * plain, offset)
            rows.append(keys * (names & (keys != EDGE)))
        return Cues.of(*rows)


@dataclass(frozen=True)
class RunTriggers(CueSource, name="run_triggers"):
    """The words about a run of capitalised words, and a short sentence's layout."""

    min_count = 2
    smoothing = 5.0
    strength = 0.7

    def cues(self, batch: Batch) -> Cues:
        context = context_of(batch)
        before, after = context[RUN_BEFORE], context[RUN_AFTER]
        both = mixed(before, after) * (context[RUN_PLACE] > 0)
        return Cues.of(before, after, both, context[PATTERN])


@dataclass(frozen=True)
class Subject(CueSource, name="subject"):
    """The document's first word, which stands in for a topic code."""

    min_count = 2
    smoothing = 20.0

    def cues(self, batch: Batch) -> Cues:
        context = context_of(batch)
        places = context[RUN_PLACE]
        return Cues.of(mixed(context[OPENING], places) * (places > 0))


@TEMPLATES.register("contextual")
def contextual(
    pos: bool = False,
    zone: bool = False,
    topic: bool = False,
    window: Sequence[int] = WINDOW,
) -> list[Column]:
    """Trigger words, sentence position and quotes; POS, zone and topic if asked."""
    check_switches(pos=pos, zone=zone, topic=topic)
    position = Position()
    columns = [
        *position.across(["from_start", "from_end", "sentence"], (0, 0), numeric=True),
        *position.across(["quoted", "bracketed"], (0, 0)),
        CONTEXT.at("setting"),
        *RunTriggers().verdicts("document"),
        *StemTriggers().verdicts("run", "document"),
        *Subject().verdicts(),
    ]
    first, last = narrowed(window, MAX_OFFSET)
    if offsets := tuple(offset for offset in range(first, last + 1) if offset):
        columns += Triggers(offsets).verdicts("run", "document")
    for offset in offsets:
        if abs(offset) == 1:
            columns += Triggers((offset,)).verdicts()
    if pos:
        columns += AnnotationSource("pos").across(["value"], narrowed(window, 1))
    if zone:
        columns.append(AnnotationSource("zone").at("value"))
    if topic:
        columns.append(AnnotationSource("topic").at("value"))
    return columns
