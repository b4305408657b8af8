"""What the sentence, the document and the training text say of a word."""

from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys, filled, owners_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.hashing import EDGE, mix, mixed, number_keys
from spacy_ga_ensemble.core.registry import TEMPLATES
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.core.text import LabelledText, Text
from spacy_ga_ensemble.features.lexicons import Lexicon, LexiconSource
from spacy_ga_ensemble.features.source import Column, Source
from spacy_ga_ensemble.features.spelling import (
    CASE,
    FOLDED,
    LOWER_CASE,
    MIXED_CASE,
    SHAPE,
    SPELLING,
    TITLE_CASE,
    UPPER_CASE,
    spell,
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
SETTING, PATTERN, OPENING = range(3)
RUN_FIRST, RUN_LAST, RUN_BEFORE, RUN_AFTER, RUN_PLACE = range(3, 8)
CASE_ELSEWHERE, MENTION_BEFORE, MENTION_AFTER = range(8, 11)
LONGEST_FIRST, LONGEST_LAST = range(11, 13)
_SHORT_SENTENCE = 10
# What is noted of each word of a document, all from -1: after its count in each of
# three cases, the tokens of its first two mentions and of its longest run.
_MENTIONS, _LONGEST, _NOTE_COUNT = 3, 5, 6


class Context(Source, name="context"):
    """A run is a stretch of capitalised words. Words match without their case."""

    fields = _FIELDS

    def values(self, batch: Batch, fitted: Any) -> Keys:
        return context_of(batch)


CONTEXT = Context()


class TrainingCase(LexiconSource, name="training_case"):
    """How often the training text capitalises a word."""

    fields = ("habit",)
    # Otherwise no training word would be unseen, while many are at run time.
    held_out_blocks = 8

    def fit(self, data: LabelledText, resources: State) -> State:
        return case_habits(data.text)

    def values(self, batch: Batch, fitted: Lexicon) -> Keys:
        return fitted.look_up(spelling_of(batch)[FOLDED], plus=1)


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


@TEMPLATES.register("training_case")
def training_case() -> list[Column]:
    """How the training text capitalises the word, and how often it has it."""
    habit, case = TrainingCase().at("habit"), SPELLING.at("case")
    return [habit & case & CONTEXT.at("setting")]


def context_of(batch: Batch) -> Keys:
    return batch.shared("context", lambda: _context(batch))


def document_words(batch: Batch) -> tuple[Ints, int]:
    """An id for each folded word of each document, and how many ids there are."""

    def numbered() -> tuple[Ints, int]:
        words, bounds = spelling_of(batch)[FOLDED], batch.text.document_bounds
        if len(bounds) > 2:
            words = mixed(words, owners_of(bounds).astype(np.int64))
        ids, firsts = number_keys(words)
        return ids, len(firsts)

    return batch.shared("document words", numbered)


def settings_of(cases: Keys, sentence_bounds: Ints) -> Keys:
    """The "setting" field alone."""
    settings = np.empty(len(cases), dtype=np.int64)
    _read_settings(cases, sentence_bounds, settings)
    return settings


def case_habits(text: Text) -> State:
    """For each word: how often it is seen, and its share of lower-case uses."""
    spelling = spell(text.words.distinct)
    keys, folded = np.unique(spelling[FOLDED], return_inverse=True)
    words, cases = folded[text.words.ids], spelling[CASE, text.words.ids]
    counts = np.bincount(words, minlength=len(keys))
    running = settings_of(cases, text.sentence_bounds) == RUNNING
    lower = running & (cases == LOWER_CASE)
    uses = np.bincount(words[running], minlength=len(keys))
    share = np.bincount(words[lower], minlength=len(keys)) / np.maximum(uses, 1)
    habit = np.where(uses, 1 + np.digitize(share, [1e-9, 0.3, 0.7, 1]), 0)
    frequency = np.digitize(counts, [1, 3, 10])
    return Lexicon.state(keys, [6 * frequency + habit])


def _context(batch: Batch) -> Keys:
    text, spelling = batch.text, spelling_of(batch)
    words, word_count = document_words(batch)
    fields = np.zeros((len(_FIELDS), len(text)), dtype=np.int64)
    _read_settings(spelling[CASE], text.sentence_bounds, fields[SETTING])
    run_lengths = np.zeros(len(text), dtype=np.int32)
    _read_sentences(spelling, text.sentence_bounds, fields, run_lengths)
    notes = filled((word_count, _NOTE_COUNT), -1)
    _read_documents(spelling, text.document_bounds, words, run_lengths, notes, fields)
    return fields


@compiled
def _read_settings(cases: Keys, sentence_bounds: Ints, settings: Keys) -> None:
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        has_lower = has_upper = seen_word = False
        for token in range(start, end):
            has_lower |= cases[token] <= MIXED_CASE and cases[token] != UPPER_CASE
            has_upper |= TITLE_CASE <= cases[token] <= MIXED_CASE
        for token in range(start, end):
            if not has_upper:
                settings[token] = UNCASED
            elif not has_lower:
                settings[token] = SHOUTED
            else:
                settings[token] = RUNNING if seen_word else FIRST
            seen_word |= cases[token] <= MIXED_CASE


@compiled
def _read_sentences(
    spelling: Keys, sentence_bounds: Ints, fields: Keys, run_lengths: Ints
) -> None:
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        # Rows of tables, captions and bylines are known by their layout.
        if end - start <= _SHORT_SENTENCE:
            pattern, cases = np.int64(1), spelling[CASE]
            for token in range(start, end):
                if token == start or cases[token] != cases[token - 1]:
                    pattern = mix(pattern, spelling[SHAPE, token])
            for token in range(start, end):
                fields[PATTERN, token] = mix(pattern, cases[token])
        _read_runs(spelling, start, end, fields, run_lengths)


@compiled
def _read_runs(
    spelling: Keys, start: int, end: int, fields: Keys, run_lengths: Ints
) -> None:
    folded = spelling[FOLDED]
    first = start
    while first < end:
        stop = first
        while stop < end and TITLE_CASE <= spelling[CASE, stop] <= MIXED_CASE:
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
def _read_documents(
    spelling: Keys,
    document_bounds: Ints,
    words: Ints,
    run_lengths: Ints,
    notes: Ints,
    fields: Keys,
) -> None:
    folded, cases, settings = spelling[FOLDED], spelling[CASE], fields[SETTING]
    for token in range(len(words)):
        note, case = notes[words[token]], cases[token]
        if settings[token] == RUNNING and case <= UPPER_CASE:
            note[case - 1] += 1
        if settings[token] == UNCASED or run_lengths[token] or case > MIXED_CASE:
            place = _MENTIONS if note[_MENTIONS] < 0 else _MENTIONS + 1
            if note[place] < 0:
                note[place] = token
        longest = note[_LONGEST]
        if run_lengths[token] > (run_lengths[longest] if longest >= 0 else 1):
            note[_LONGEST] = token
    for document in range(len(document_bounds) - 1):
        start, end = document_bounds[document], document_bounds[document + 1]
        for token in range(start, end):
            note, case = notes[words[token]], cases[token]
            fields[OPENING, token] = folded[start]
            seen = 1
            for other in range(3):
                own = settings[token] == RUNNING and case - 1 == other
                seen = 2 * seen + (note[other] >= own)
            fields[CASE_ELSEWHERE, token] = seen
            is_plain = case == LOWER_CASE and settings[token] != UNCASED
            if is_plain or case > MIXED_CASE + 1:
                continue
            mention = note[_MENTIONS + 1 if note[_MENTIONS] == token else _MENTIONS]
            if mention >= 0:
                before = folded[mention - 1] if mention > start else EDGE
                after = folded[mention + 1] if mention + 1 < end else EDGE
                fields[MENTION_BEFORE, token] = before
                fields[MENTION_AFTER, token] = after
            longest = note[_LONGEST]
            if longest >= 0 and run_lengths[longest] > run_lengths[token]:
                fields[LONGEST_FIRST, token] = fields[RUN_FIRST, longest]
                fields[LONGEST_LAST, token] = fields[RUN_LAST, longest]
