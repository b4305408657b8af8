"""How frequent a word is, and how often it is capitalised."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.lexicon import Lexicon
from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import Column, Source
from spacy_ga_ensemble.features.templates.context import CONTEXT
from spacy_ga_ensemble.features.templates.evidence import is_capitalised
from spacy_ga_ensemble.features.templates.group_settings import WINDOW, narrowed
from spacy_ga_ensemble.features.templates.spelling import (
    CASE,
    FOLDED,
    MIXED_CASE,
    spell,
    spelling_of,
)

_COUNTS = (1, 2, 4, 10, 30, 100, 1000)
_SHARES = (1e-9, 0.1, 0.3, 0.7, 0.9, 1)


@dataclass(frozen=True)
class Frequency(Source, name="frequency"):
    """Counts in the training text, in bins. Zero means no such use.

    `capitalised` is the share of the word's uses that have a capital, and `opening`
    the share of those that start a sentence.
    """

    fields = ("count", "capitalised", "opening")
    # Otherwise no training word would be unseen, while many are at run time.
    held_out_blocks = 5

    def fit(self, data: LabelledText, resources: State) -> State:
        text = data.text
        spelling = spell(text.words.distinct)
        keys, words = np.unique(spelling[FOLDED], return_inverse=True)
        words, cases = words[text.words.ids], spelling[CASE][text.words.ids]
        capital = is_capitalised(cases)
        firsts = text.sentence_bounds[:-1]
        counts, cased, capitalised, opening = (
            np.bincount(chosen, minlength=len(keys))
            for chosen in (
                words,
                words[cases <= MIXED_CASE],
                words[capital],
                words[firsts][capital[firsts]],
            )
        )
        shares = [_share(capitalised, cased), _share(opening, capitalised)]
        return Lexicon.state(keys, [np.digitize(counts, _COUNTS), *shares])

    def load(self, state: State) -> Lexicon:
        return Lexicon(state, len(self.fields))

    def values(self, batch: Batch, fitted: Lexicon) -> Keys:
        return fitted.look_up(spelling_of(batch)[FOLDED])


def _share(part: Keys, whole: Keys) -> Keys:
    return np.where(whole, 1 + np.digitize(part / np.maximum(whole, 1), _SHARES), 0)


@TEMPLATES.register("frequency")
def frequency(window: Sequence[int] = WINDOW) -> list[Column]:
    """The word's frequency and capitalisation, in training and in its document."""
    source = Frequency()
    return [
        *source.across(["capitalised"], window, numeric=True),
        *source.across(["count"], narrowed(window, 1), numeric=True),
        source.at("opening", numeric=True),
        CONTEXT.at("case_elsewhere"),
    ]
