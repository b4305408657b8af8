"""A word's spelling and annotations as features, and the standard set of features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.errors import check_switches
from spacy_ga_ensemble.core.hashing import (
    CASELESS,
    DIGIT,
    LOWER,
    UPPER,
    Characters,
    key_of,
    mix,
)
from spacy_ga_ensemble.core.registry import TEMPLATES
from spacy_ga_ensemble.core.text import Strings
from spacy_ga_ensemble.features.source import (
    Column,
    FeatureRecipe,
    Source,
    TemplateSpec,
    offsets_in,
)

MAX_AFFIX = 6
# Rows of `spelling_of`.
WORD, FOLDED, CASE, SHAPE, LONG_SHAPE, LENGTH, HEAD, TAIL, PREFIXES = range(9)
SUFFIXES = PREFIXES + MAX_AFFIX
# Values of the CASE row.
LOWER_CASE, TITLE_CASE, UPPER_CASE, MIXED_CASE, NO_CASE, NUMBER, SYMBOL = range(1, 8)

_FIELDS = (
    *("word", "folded", "case", "shape", "long_shape", "length", "head", "tail"),
    *(f"prefix{length}" for length in range(1, MAX_AFFIX + 1)),
    *(f"suffix{length}" for length in range(1, MAX_AFFIX + 1)),
)
_LONGEST_COUNTED = 12
_LONG_SHAPE_REPEATS = 4
_HYPHEN = ord("-")

_NOMINAL = re.compile(r"NN|N_|NST|NLOC|NOUN|PROPN|NOMINAL|N$", re.IGNORECASE)
_ADPOSITIONS = frozenset(["PREP", "PSP", "ADP", "IN", "TO"])

# The default features, which need only words.
STANDARD: list[TemplateSpec] = [
    {"name": "words", "window": [0, 0]},
    "folded_words",
    "folded_pairs",
    "shapes",
    {
        "name": "folded_affixes",
        "prefixes": [1, 2, 3, 4, 5, 6],
        "suffixes": [1, 2, 3, 4, 5],
    },
    {"name": "folded_affixes", "prefixes": [4], "suffixes": [2], "window": [-1, 1]},
    "hyphen_parts",
    "sentence_case",
    "capitalised_runs",
    "document_case",
    "other_mentions",
    "document_opening",
    "training_case",
    "label_memory",
]


class Spelling(Source, name="spelling"):
    """Folded forms have no case and every digit as 0. Affixes are of that form."""

    fields = _FIELDS

    def values(self, batch: Batch, fitted: Any) -> Keys:
        return spelling_of(batch)


SPELLING = Spelling()


@dataclass(frozen=True)
class AnnotationSource(Source, name="annotation"):
    """What the corpus or an earlier component says of a token."""

    kind: str  # "pos", "chunk", "zone" or "topic"
    fields = ("value",)

    @property
    def annotations(self) -> Sequence[str]:
        return (self.kind,)

    def values(self, batch: Batch, fitted: Any) -> Keys:
        strings = batch.text.annotations[self.kind]
        keys = np.array([key_of(value) for value in strings.distinct], dtype=np.int64)
        return keys[None, strings.ids]


class CoarsePos(Source, name="coarse_pos"):
    """Nominal, adposition or other, from Penn, IIIT, BIS or Universal tags."""

    fields = ("value",)
    annotations = ("pos",)

    def values(self, batch: Batch, fitted: Any) -> Keys:
        tags = batch.text.annotations["pos"]
        keys = [key_of(_coarse(tag)) for tag in tags.distinct]
        return np.array(keys, dtype=np.int64)[None, tags.ids]


def spelling_of(batch: Batch) -> Keys:
    """(fields, tokens), for other sources to build on."""
    words = batch.text.words
    return batch.shared(
        "spelling", lambda: spell(words.distinct).take(words.ids, axis=1)
    )


def spell_tokens(words: Strings, field: str) -> Keys:
    """(tokens,): one field, without holding the others for each token."""
    return spell(words.distinct)[_FIELDS.index(field), words.ids]


def spell(words: Sequence[str]) -> Keys:
    """(fields, words)"""
    fields = np.zeros((len(_FIELDS), len(words)), dtype=np.int64)
    _spell(*Characters.of(words), fields)
    return fields


@TEMPLATES.register("standard")
def standard() -> list[Column]:
    """Words, shapes, affixes, capitalisation, other mentions and training labels."""
    return list(FeatureRecipe.from_specs(STANDARD).columns)


@TEMPLATES.register("words")
def words(window: Sequence[int] = (-2, 2)) -> list[Column]:
    """The words around the token, as written."""
    return SPELLING.across(["word"], window)


@TEMPLATES.register("folded_words")
def folded_words(window: Sequence[int] = (-2, 2)) -> list[Column]:
    """The words around the token, without case and with every digit as 0."""
    return SPELLING.across(["folded"], window)


@TEMPLATES.register("folded_pairs")
def folded_pairs(window: Sequence[int] = (-1, 1)) -> list[Column]:
    """Each two neighbouring folded words in the window."""
    at = SPELLING.at
    return [at("folded", i) & at("folded", i + 1) for i in offsets_in(window)[:-1]]


@TEMPLATES.register("shapes")
def shapes(window: Sequence[int] = (-2, 2)) -> list[Column]:
    """Word shapes (`Xx-d`), alone, in runs and beside neighbouring words."""
    at = SPELLING.at
    return [
        *SPELLING.across(["shape"], window),
        at("long_shape"),
        at("length", numeric=True),
        at("shape", -1) & at("shape"),
        at("shape") & at("shape", 1),
        at("shape", -1) & at("shape") & at("shape", 1),
        at("folded", -1) & at("case"),
        at("case") & at("folded", 1),
    ]


@TEMPLATES.register("folded_affixes")
def folded_affixes(
    prefixes: Sequence[int] = (1, 2, 3, 4),
    suffixes: Sequence[int] = (1, 2, 3, 4),
    window: Sequence[int] = (0, 0),
) -> list[Column]:
    """Prefixes and suffixes of these lengths; a shorter word stands whole."""
    fields = [f"prefix{n}" for n in prefixes] + [f"suffix{n}" for n in suffixes]
    return SPELLING.across(fields, window)


@TEMPLATES.register("hyphen_parts")
def hyphen_parts() -> list[Column]:
    """The first and last part of a hyphenated word."""
    return [SPELLING.at("head"), SPELLING.at("tail")]


@TEMPLATES.register("pos")
def pos(window: Sequence[int] | None = (-1, 1), coarse: bool = False) -> list[Column]:
    """Parts of speech, from `token.tag_`. A null window turns them off."""
    check_switches(coarse=coarse)
    source = CoarsePos() if coarse else AnnotationSource("pos")
    return [] if window is None else source.across(["value"], window)


@TEMPLATES.register("chunks")
def chunks(window: Sequence[int] | None = (-1, 1)) -> list[Column]:
    """Chunk tags, from `doc.spans["chunks"]`. A null window turns them off."""
    return [] if window is None else AnnotationSource("chunk").across(["value"], window)


def _coarse(tag: str) -> str:
    if _NOMINAL.match(tag):
        return "Nominal"
    return "PREP" if tag.upper() in _ADPOSITIONS else "Other"


@compiled
def _spell(codes: Ints, traits: Ints, bounds: Ints, fields: Keys) -> None:
    for word in range(len(bounds) - 1):
        start, end = bounds[word], bounds[word + 1]
        exact = folded = shape = long_shape = part = np.int64(1)
        repeats = 0
        for i in range(start, end):
            character, kind = traits[i, 0], traits[i, 1]
            repeats = repeats + 1 if i > start and kind == traits[i - 1, 1] else 0
            if repeats == 0:
                shape = mix(shape, kind)
            if repeats < _LONG_SHAPE_REPEATS:
                long_shape = mix(long_shape, kind)
            if character == _HYPHEN and start < i < end - 1:
                if fields[HEAD, word] == 0:
                    fields[HEAD, word] = folded
                part = np.int64(1)
            else:
                part = mix(part, character)
            exact, folded = mix(exact, codes[i]), mix(folded, character)
        fields[WORD, word], fields[FOLDED, word] = exact, folded
        fields[SHAPE, word], fields[LONG_SHAPE, word] = shape, long_shape
        fields[CASE, word] = _case(traits, start, end)
        fields[LENGTH, word] = min(end - start, _LONGEST_COUNTED)
        if fields[HEAD, word] != 0:
            fields[TAIL, word] = part
        prefix = suffix = np.int64(1)
        for i in range(MAX_AFFIX):
            if i < end - start:
                prefix = mix(prefix, traits[start + i, 0])
                suffix = mix(suffix, traits[end - 1 - i, 0])
            fields[PREFIXES + i, word], fields[SUFFIXES + i, word] = prefix, suffix


@compiled
def _case(traits: Ints, start: int, end: int) -> int:
    upper = lower = caseless = digits = 0
    for i in range(start, end):
        kind = traits[i, 1]
        upper += kind == UPPER
        lower += kind == LOWER
        caseless += kind == CASELESS
        digits += kind == DIGIT
    if upper and lower:
        return TITLE_CASE if traits[start, 1] == UPPER else MIXED_CASE
    if upper or lower:
        return UPPER_CASE if upper else LOWER_CASE
    if caseless:
        return NO_CASE
    return NUMBER if digits else SYMBOL
