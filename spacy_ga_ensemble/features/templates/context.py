"""What the sentence and the rest of the document say about a word."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.features.hashing import EDGE, mix, number_keys
from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import Column, Source
from spacy_ga_ensemble.features.templates.spelling import (
    CASE,
    FOLDED,
    LOWER_CASE,
    MIXED_CASE,
    SHAPE,
    SPELLING,
    TITLE_CASE,
    UPPER_CASE,
    spelling_of,
)

# Values of the "setting" field: how far a token's case can be trusted.
RUNNING, FIRST, SHOUTED, UNCASED = range(1, 5)

_FIELDS = (
    *("setting", "pattern", "opening"),
    *("run_first", "run_last", "run_before", "run_after", "run_place"),
    *("case_elsewhere", "mention_before", "mention_after"),
    *("longest_first", "longest_last"),
)
(
    SETTING,
    PATTERN,
    OPENING,
    RUN_FIRST,
    RUN_LAST,
    RUN_BEFORE,
    RUN_AFTER,
    RUN_PLACE,
    CASE_ELSEWHERE,
    MENTION_BEFORE,
    MENTION_AFTER,
    LONGEST_FIRST,
    LONGEST_LAST,
) = range(len(_FIELDS))
_SHORT_SENTENCE = 10


@dataclass(frozen=True)
class Context(Source, name="context"):
    """A run is a stretch of capitalised words. Words match without their case."""

    fields = _FIELDS

    def values(self, batch: Batch, fitted: Any) -> Keys:
        return context_of(batch)


CONTEXT = Context()


def context_of(batch: Batch) -> Keys:
    text = batch.text
    return batch.shared(
        "context",
        lambda: _context(
            spelling_of(batch), text.sentence_bounds, text.document_bounds
        ),
    )


@TEMPLATES.register("sentence_case")
def sentence_case() -> list[Column]:
    """Case, read with whether the word starts a sentence or stands in a headline."""
    return [CONTEXT.at("setting") & SPELLING.at("case"), CONTEXT.at("pattern")]


@TEMPLATES.register("capitalised_runs")
def capitalised_runs() -> list[Column]:
    """The ends of the run of capitalised words, and the words on each side of it."""
    fields = ("run_first", "run_last", "run_before", "run_after", "run_place")
    return CONTEXT.across(fields, (0, 0))


@TEMPLATES.register("document_case")
def document_case() -> list[Column]:
    """How the word is capitalised elsewhere in the document."""
    at = CONTEXT.at
    return [at("case_elsewhere") & at("setting") & SPELLING.at("case")]


@TEMPLATES.register("other_mentions")
def other_mentions() -> list[Column]:
    """The words around its first other mention, and the ends of its longest run."""
    fields = ("mention_before", "mention_after", "longest_first", "longest_last")
    return CONTEXT.across(fields, (0, 0))


@TEMPLATES.register("document_opening")
def document_opening() -> list[Column]:
    """The document's first word, as a hint of its subject."""
    return [CONTEXT.at("opening") & SPELLING.at("case")]


@compiled
def _context(spelling: Keys, sentence_bounds: Ints, document_bounds: Ints) -> Keys:
    fields = np.zeros((len(_FIELDS), spelling.shape[1]), dtype=np.int64)
    fields[SETTING] = settings_of(spelling[CASE], sentence_bounds)
    run_lengths = np.zeros(spelling.shape[1], dtype=np.int32)
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        if end - start <= _SHORT_SENTENCE:
            _read_pattern(spelling, start, end, fields)
        _read_runs(spelling, start, end, fields, run_lengths)
    for document in range(len(document_bounds) - 1):
        start, end = document_bounds[document], document_bounds[document + 1]
        _read_document(spelling, start, end, fields, run_lengths)
    return fields


@compiled
def _is_capitalised(case: int) -> bool:
    return TITLE_CASE <= case <= MIXED_CASE


@compiled
def settings_of(cases: Keys, sentence_bounds: Ints) -> Keys:
    """The "setting" field."""
    settings = np.empty(len(cases), dtype=np.int64)
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        has_lower = has_upper = seen_word = False
        for case in cases[start:end]:
            has_lower |= case <= MIXED_CASE and case != UPPER_CASE
            has_upper |= _is_capitalised(case)
        for token in range(start, end):
            if not has_upper:
                settings[token] = UNCASED
            elif not has_lower:
                settings[token] = SHOUTED
            else:
                settings[token] = RUNNING if seen_word else FIRST
            seen_word |= cases[token] <= MIXED_CASE
    return settings


@compiled
def _read_pattern(spelling: Keys, start: int, end: int, fields: Keys) -> None:
    """Rows of tables, captions and bylines are known by their layout."""
    pattern = np.int64(1)
    for token in range(start, end):
        if token == start or spelling[CASE, token] != spelling[CASE, token - 1]:
            pattern = mix(pattern, spelling[SHAPE, token])
    for token in range(start, end):
        fields[PATTERN, token] = mix(pattern, spelling[CASE, token])


@compiled
def _read_runs(
    spelling: Keys, start: int, end: int, fields: Keys, run_lengths: Ints
) -> None:
    folded = spelling[FOLDED]
    first = start
    while first < end:
        stop = first
        while stop < end and _is_capitalised(spelling[CASE, stop]):
            stop += 1
        if fields[SETTING, first] != SHOUTED:
            for token in range(first, stop):
                run_lengths[token] = stop - first
                if stop - first > 1:
                    fields[RUN_FIRST, token] = folded[first]
                    fields[RUN_LAST, token] = folded[stop - 1]
                fields[RUN_BEFORE, token] = folded[first - 1] if first > start else EDGE
                fields[RUN_AFTER, token] = folded[stop] if stop < end else EDGE
                place = 4 * min(token - first, 3) + min(stop - 1 - token, 3)
                fields[RUN_PLACE, token] = 1 + place
        first = stop + 1


@compiled
def _read_document(
    spelling: Keys, start: int, end: int, fields: Keys, run_lengths: Ints
) -> None:
    folded, cases, settings = spelling[FOLDED], spelling[CASE], fields[SETTING]
    words, firsts = number_keys(folded[start:end])
    case_counts = np.zeros((len(firsts), 3), dtype=np.int32)
    mentions = np.full((len(firsts), 2), -1, dtype=np.int32)
    longest = np.full(len(firsts), -1, dtype=np.int32)
    for token in range(start, end):
        word = words[token - start]
        if settings[token] == RUNNING and cases[token] <= UPPER_CASE:
            case_counts[word, cases[token] - 1] += 1
        if (
            settings[token] == UNCASED
            or run_lengths[token]
            or cases[token] > MIXED_CASE
        ):
            place = 0 if mentions[word, 0] < 0 else 1
            if mentions[word, place] < 0:
                mentions[word, place] = token
        best = run_lengths[longest[word]] if longest[word] >= 0 else 1
        if run_lengths[token] > best:
            longest[word] = token
    for token in range(start, end):
        word, case = words[token - start], cases[token]
        fields[OPENING, token] = folded[start]
        seen = 1
        for other in range(3):
            own = settings[token] == RUNNING and case - 1 == other
            seen = 2 * seen + (case_counts[word, other] > own)
        fields[CASE_ELSEWHERE, token] = seen
        if case > MIXED_CASE + 1 or (case == LOWER_CASE and settings[token] != UNCASED):
            continue
        mention = mentions[word, 1 if mentions[word, 0] == token else 0]
        if mention >= 0:
            fields[MENTION_BEFORE, token] = (
                folded[mention - 1] if mention > start else EDGE
            )
            fields[MENTION_AFTER, token] = (
                folded[mention + 1] if mention + 1 < end else EDGE
            )
        if longest[word] >= 0 and run_lengths[longest[word]] > run_lengths[token]:
            fields[LONGEST_FIRST, token] = fields[RUN_FIRST, longest[word]]
            fields[LONGEST_LAST, token] = fields[RUN_LAST, longest[word]]
