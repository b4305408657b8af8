"""A word's form in a few small values, and what its characters say of its label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import bounds_of, owners_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.features.characters import Characters
from spacy_ga_ensemble.features.hashing import mixed
from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import Column
from spacy_ga_ensemble.features.templates.evidence import (
    Cues,
    CueSource,
    is_capitalised,
)
from spacy_ga_ensemble.features.templates.group_settings import WINDOW, narrowed
from spacy_ga_ensemble.features.templates.spelling import (
    CASE,
    HEAD,
    LONG_SHAPE,
    PREFIXES,
    SPELLING,
    SUFFIXES,
    TAIL,
    spelling_of,
)
from spacy_ga_ensemble.features.word_source import WordSource

_COMMON_MARKS = frozenset(".,():-&/")
_ROMAN_DIGITS = frozenset("IVXLCDM")
_LONGEST_READ = 40  # characters of a word


@dataclass(frozen=True)
class WordForm(WordSource, name="word_form"):
    fields = ("mark", "digit", "hyphen", "period", "inner_capital", "roman", "initial")

    def describe(self, word: str) -> Sequence[str | int]:
        is_mark = not any(map(str.isalnum, word))
        return (
            is_mark and (word if word in _COMMON_MARKS else "other"),
            any(map(str.isdigit, word)),
            "-" in word[1:],
            "." in word[1:],
            any(map(str.isupper, word[1:])),
            _ROMAN_DIGITS.issuperset(word),
            word.isupper() and len(word.rstrip(".")) == 1,
        )


@dataclass(frozen=True)
class CharacterGrams(CueSource, name="character_grams"):
    """The word's bigrams and trigrams, its edges included, apart for capitals."""

    min_count = 3
    smoothing = 10.0
    strength = 0.4

    def cues(self, batch: Batch) -> Cues:
        words = batch.text.words
        edged = [f" {word[:_LONGEST_READ]} " for word in words.distinct]
        _, traits, bounds = Characters.of(edged)
        capitals = np.zeros(len(edged), dtype=bool)
        capitals[words.ids] = is_capitalised(spelling_of(batch)[CASE])
        letters = 2 * traits[:, 0].astype(np.int64) + capitals[owners_of(bounds)]
        pairs = mixed(letters, np.roll(letters, -1))
        grams = np.column_stack([pairs, mixed(pairs, np.roll(letters, -2))]).ravel()
        # A word of n characters has n - 1 bigrams and n - 2 trigrams, interleaved.
        cue_bounds = bounds_of((2 * np.diff(bounds) - 3)[words.ids])
        tokens = owners_of(cue_bounds)
        shifts = 2 * bounds[words.ids] - cue_bounds[:-1]
        return Cues(tokens, grams[np.arange(len(tokens)) + shifts[tokens]])


@dataclass(frozen=True)
class WordEnds(CueSource, name="word_ends"):
    """The word's affixes, its shape and its parts about a hyphen."""

    min_count = 2
    smoothing = 5.0
    strength = 0.5

    def cues(self, batch: Batch) -> Cues:
        spelling = spelling_of(batch)
        affixes = (PREFIXES + 2, PREFIXES + 3, SUFFIXES + 1, SUFFIXES + 2, SUFFIXES + 3)
        return Cues.of(
            *(mixed(spelling[affix], spelling[CASE]) for affix in affixes),
            *spelling[[LONG_SHAPE, HEAD, TAIL]],
        )


@TEMPLATES.register("orthography")
def orthography(window: Sequence[int] = WINDOW) -> list[Column]:
    """Capitalisation, length, digits and marks, and each label's typical n-grams."""
    form, near = WordForm(), narrowed(window, 1)
    return [
        *SPELLING.across(["case"], window),
        *SPELLING.across(["length"], near, numeric=True),
        *form.across(["mark"], narrowed(window, 2)),
        *form.across(["period"], near),
        *form.across(form.fields, (0, 0)),
        *CharacterGrams().verdicts("run", "document"),
        *WordEnds().verdicts(),
    ]
