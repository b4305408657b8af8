"""Remembers each name, its usual label, and how often it has that label."""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Keys
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.features.phrases import Phrases, phrase_keys
from spacy_ga_ensemble.learners.table import TrainingTable
from spacy_ga_ensemble.taggers.lookup import LookupTagger, word_keys
from spacy_ga_ensemble.taggers.tagger import Tagger

# A word such as "the", labelled once by mistake, would flood the vote.
_LEAST_SHARE = 0.2


@dataclass(frozen=True)
class Lookup:
    def fit(self, table: TrainingTable, seed: int) -> Tagger:
        words, gold = word_keys(table.values()), table.entities
        _, firsts, numbers = np.unique(
            phrase_keys(words, gold.starts, gold.ends),
            return_index=True,
            return_inverse=True,
        )
        labelled = np.zeros((len(firsts), len(gold.labels)), dtype=np.int32)
        np.add.at(labelled, (numbers, gold.label_ids), 1)

        def stored(which: Keys) -> State:
            starts, ends, _ = gold.rows[which].T
            return Phrases.state(words, starts, ends, np.arange(len(which)) + 1)

        found = Phrases(stored(firsts)).matches(words, table.sentence_bounds)
        seen = np.bincount(found[:, 2] - 1, minlength=len(firsts))
        # As if each were seen once more unlabelled, since one mention proves little.
        shares = labelled.max(axis=1) / (np.maximum(seen, labelled.sum(axis=1)) + 1)
        kept = shares >= _LEAST_SHARE
        return LookupTagger(
            gold.labels,
            stored(firsts[kept]),
            labelled.argmax(axis=1)[kept].astype(np.int32),
            shares[kept].astype(np.float32),
        )
