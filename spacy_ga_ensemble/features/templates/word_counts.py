"""Ekbal & Saha's features 5 and 11, which count the words of the training text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Keys, owners_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.hashing import KeyTable
from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import MAX_OFFSET, Column, Source
from spacy_ga_ensemble.features.templates.ekbal_saha import check_whole
from spacy_ga_ensemble.features.templates.spelling import (
    CASE,
    FOLDED,
    NO_CASE,
    WORD,
    spell,
    spelling_of,
)

# Without a list, the stop words are the commonest words: this many, or in a small
# corpus this share of its vocabulary.
_STOP_WORDS, _STOP_WORD_SHARE = 100, 0.1


@dataclass(frozen=True)
class InfrequentWord(Source, name="infrequent_word"):
    threshold: int
    fields = ("infrequent",)

    def fit(self, data: LabelledText, resources: State) -> State:
        words = data.text.words
        spelt = spell(words.distinct)[WORD][words.ids]
        keys, counts = np.unique(spelt, return_counts=True)
        return {"keys": keys[counts >= self.threshold]}

    def load(self, state: State) -> KeyTable:
        return KeyTable(checked_array(state, "keys", np.int64, (None,)))

    def values(self, batch: Batch, fitted: KeyTable) -> Keys:
        return (fitted.find(spelling_of(batch)[WORD]) < 0).astype(np.int64)[None]


@dataclass(frozen=True)
class ContentWords(Source, name="content_words"):
    """A field for each of the commonest content words: whether it stands nearby."""

    count: int
    reach: int
    stop_words: tuple[str, ...] | None

    @property
    def fields(self) -> Sequence[str]:
        return [str(rank) for rank in range(self.count)]

    def fit(self, data: LabelledText, resources: State) -> State:
        words = data.text.words
        spelling = spell(words.distinct)[[FOLDED, CASE]][:, words.ids]
        has_letters = spelling[1] <= NO_CASE
        ranked = [
            key for key, _ in Counter(spelling[0, has_letters].tolist()).most_common()
        ]
        if self.stop_words is None:
            stopped = ranked[: min(_STOP_WORDS, int(_STOP_WORD_SHARE * len(ranked)))]
        else:
            stopped = spell(self.stop_words)[FOLDED].tolist()
        keys = np.array(ranked, dtype=np.int64)
        return {"keys": keys[~np.isin(keys, stopped)][: self.count]}

    def load(self, state: State) -> KeyTable:
        return KeyTable(checked_array(state, "keys", np.int64, (None,))[: self.count])

    def values(self, batch: Batch, fitted: KeyTable) -> Keys:
        ranks = fitted.find(spelling_of(batch)[FOLDED])
        found = (ranks >= 0).nonzero()[0]
        # The context crosses sentences, but not documents, which come in any order.
        bounds = batch.text.document_bounds
        documents = owners_of(bounds)[found, None]
        around = found[:, None] + np.arange(-self.reach, self.reach + 1)
        around = np.clip(around, bounds[documents], bounds[documents + 1] - 1)
        near = np.zeros((self.count, len(ranks)), dtype=np.int64)
        near[ranks[found, None], around] = 1
        return near


@TEMPLATES.register("infrequent_word")
def infrequent_word(threshold: int = 10) -> list[Column]:
    """Whether the training text has the word fewer times than this."""
    check_whole("threshold", threshold, 1, 1_000_000)
    return [InfrequentWord(threshold).at("infrequent")]


@TEMPLATES.register("semantic")
def semantic(
    count: int = 20, reach: int = 3, stop_words: Sequence[str] | None = None
) -> list[Column]:
    """Which of the commonest content words stand within `reach` tokens.

    Many languages and romanised corpora have no stop list, so by default the hundred
    commonest training words serve as one.
    """
    check_whole("count", count, 1, 100)
    check_whole("reach", reach, 0, MAX_OFFSET)
    if stop_words is not None:
        if isinstance(stop_words, str) or not all(type(w) is str for w in stop_words):
            raise EnsembleError("`stop_words` is a list of words.")
        stop_words = tuple(sorted(stop_words))
    source = ContentWords(count, reach, stop_words)
    return source.across(source.fields, (0, 0))
