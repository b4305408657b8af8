"""The labels that the training text gives a word, its stem and its word pairs."""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.lexicon import Lexicon
from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import Column, Source
from spacy_ga_ensemble.features.templates.spelling import SPELLING, spell, spelling_of


@dataclass(frozen=True)
class LabelMemory(Source, name="label_memory"):
    """Words that were labelled alike get one value, so a rare name learns from all."""

    key: str = "folded"  # a field of `Spelling`
    fields = ("label", "tag")
    held_out_blocks = 8
    is_by_word = True

    def fit(self, data: LabelledText, resources: State) -> State:
        known = ~data.unknown
        words = data.text.words.take(known)
        keys, ids = np.unique(spell(words.distinct)[self._row], return_inverse=True)
        ids = ids[words.ids].astype(np.int64)
        tag_set = TagSet(data.entities.labels)
        tags = tag_set.encode(data.entities, len(data.text))[known]
        seen = np.bincount(ids)
        label, count = _commonest(ids, tag_set.label_ids[tags] + 1, len(keys))
        share = np.digitize(count / seen, [1e-9, 0.1, 0.4, 0.8])
        often = np.digitize(seen, [2, 5])
        tag, _ = _commonest(ids, tags, len(keys))
        return Lexicon.state(keys, [1 + (label * 5 + share) * 3 + often, tag])

    def load(self, state: State) -> Lexicon:
        return Lexicon(state, len(self.fields))

    def values(self, batch: Batch, fitted: Lexicon) -> Keys:
        return fitted.look_up(spelling_of(batch)[self._row], plus=1)

    @property
    def _row(self) -> int:
        return SPELLING.fields.index(self.key)


def _commonest(ids: Keys, classes: Ints, size: int) -> tuple[Ints, Ints]:
    """For each id, its commonest class other than 0, and that class's count."""
    marked = classes > 0
    width = int(classes.max(initial=0)) + 1
    pairs, counts = np.unique(ids[marked] * width + classes[marked], return_counts=True)
    order = np.argsort(counts, kind="stable")
    best, best_counts = np.zeros((2, size), dtype=np.int32)
    # Of repeated indexes, the last assignment stands.
    best[pairs[order] // width] = pairs[order] % width
    best_counts[pairs[order] // width] = counts[order]
    return best, best_counts


@TEMPLATES.register("label_memory")
def label_memory() -> list[Column]:
    """How the training text labels the word, its neighbours, its start and its end."""
    word = LabelMemory("folded")
    return [
        word.at("label") & SPELLING.at("case"),
        word.at("tag"),
        word.at("tag", -1),
        word.at("tag", 1),
        LabelMemory("prefix5").at("label"),
        LabelMemory("suffix4").at("label"),
    ]
