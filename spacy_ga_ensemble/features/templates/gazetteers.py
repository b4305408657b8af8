"""The entities of the training text, wherever they recur."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import check_range
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.phrases import (
    Phrases,
    leftmost_longest,
    marked,
    phrase_keys,
)
from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import Column, Source
from spacy_ga_ensemble.features.templates.group_settings import WINDOW
from spacy_ga_ensemble.features.templates.spelling import WORD, spell, spelling_of


@dataclass(frozen=True)
class Gazetteer(Source, name="gazetteer"):
    """Entities seen over `count` times, with over `share` of those under one label."""

    count: int
    share: float
    fields = ("label", "place")
    held_out_blocks = 5

    def fit(self, data: LabelledText, resources: State) -> State:
        return entity_phrases(data, self.count, self.share)

    def load(self, state: State) -> Phrases:
        return Phrases(state)

    def values(self, batch: Batch, fitted: Phrases) -> Keys:
        words, bounds = spelling_of(batch)[WORD], batch.text.sentence_bounds
        return marked(leftmost_longest(fitted.matches(words, bounds)), len(words))


def entity_phrases(data: LabelledText, count: int = 0, share: float = 0.0) -> State:
    """`Phrases` whose values are 1 + the index of their most frequent label."""
    words = spell(data.text.words.distinct)[WORD][data.text.words.ids]
    entities = data.entities
    keys = phrase_keys(words, entities.starts, entities.ends)
    _, firsts, phrases = np.unique(keys, return_index=True, return_inverse=True)
    counts = np.zeros((len(firsts), len(entities.labels) or 1), dtype=np.int32)
    np.add.at(counts, (phrases, entities.label_ids), 1)
    totals = counts.sum(axis=1)
    kept = (totals > count) & (counts.max(axis=1) / totals > share)
    starts, ends = entities.starts[firsts[kept]], entities.ends[firsts[kept]]
    return Phrases.state(words, starts, ends, 1 + counts[kept].argmax(axis=1))


@TEMPLATES.register("gazetteers")
def gazetteers(
    count: int = 5, share: float = 0.9, window: Sequence[int] = WINDOW
) -> list[Column]:
    """Unambiguous entities of the training text."""
    check_range("count", count, 0)
    check_range("share", share, 0, 1)
    source = Gazetteer(count, share)
    return [*source.across(["label"], window), source.at("place")]
