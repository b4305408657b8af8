"""How often the training text capitalises a word."""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.core.text import LabelledText, Text
from spacy_ga_ensemble.features.lexicon import Lexicon
from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import Column, Source
from spacy_ga_ensemble.features.templates.context import (
    CONTEXT,
    RUNNING,
    settings_of,
)
from spacy_ga_ensemble.features.templates.spelling import (
    CASE,
    FOLDED,
    LOWER_CASE,
    SPELLING,
    spell,
    spelling_of,
)


@dataclass(frozen=True)
class TrainingCase(Source, name="training_case"):
    fields = ("habit",)
    # Otherwise no training word would be unseen, while many are at run time.
    held_out_blocks = 8
    is_by_word = True

    def fit(self, data: LabelledText, resources: State) -> State:
        return case_habits(data.text)

    def load(self, state: State) -> Lexicon:
        return Lexicon(state, len(self.fields))

    def values(self, batch: Batch, fitted: Lexicon) -> Keys:
        return fitted.look_up(spelling_of(batch)[FOLDED], plus=1)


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


@TEMPLATES.register("training_case")
def training_case() -> list[Column]:
    """How the training text capitalises the word, and how often it has it."""
    habit, case = TrainingCase().at("habit"), SPELLING.at("case")
    return [habit & case & CONTEXT.at("setting")]
