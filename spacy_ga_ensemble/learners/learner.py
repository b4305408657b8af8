"""What every learner takes and gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys, Mask, bounds_of, owners_of
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.feature_set import FeatureSet, pieces_of
from spacy_ga_ensemble.taggers.silent import SilentTagger
from spacy_ga_ensemble.taggers.tagger import Tagger


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """Feature values with their gold entities.

    Tokens of unknown annotation are left out, and sentences are cut where they
    stood. `entities.labels` holds only labels that occur.
    """

    values: Keys  # (tokens, columns)
    numeric: Mask  # (columns,): which hold ordered numbers rather than names
    previous_tags: int  # how many of its own earlier tags the tagger should see
    sentence_bounds: Ints
    entities: Spans

    @classmethod
    def of(
        cls,
        features: FeatureSet,
        parts: Sequence[LabelledText],
        fields: Iterable[Keys],
    ) -> "TrainingTable":
        """From labelled texts, and the sources' fields for each."""
        columns = features.recipe.columns
        offsets = bounds_of([(~part.unknown).sum() for part in parts])
        values = np.empty((offsets[-1], len(columns)), dtype=np.int64)
        lengths, entities = [], []
        for part, part_fields, offset in zip(parts, fields, offsets, strict=False):
            known, bounds = ~part.unknown, part.text.sentence_bounds
            rows = np.arange(offset, offset + known.sum(), dtype=np.int32)
            row = offset
            for piece in pieces_of(bounds):
                kept = features.columns(part_fields, piece)[known[piece[0] : piece[-1]]]
                values[row : row + len(kept)] = kept
                row += len(kept)
            # An unknown token ends a run of known ones, as a sentence's end does.
            runs = (owners_of(bounds) + np.cumsum(part.unknown))[known]
            lengths.append(np.unique(runs, return_counts=True)[1])
            entities.append(part.entities.within(known).moved(rows))
        gold = Spans.concatenate(entities)
        return cls(
            values,
            np.array([column.numeric for column in columns]),
            features.recipe.previous_tags,
            bounds_of(np.concatenate(lengths)),
            gold.with_labels([gold.labels[i] for i in np.unique(gold.label_ids)]),
        )


class Learner(Protocol):
    """A frozen dataclass of settings; its `repr` identifies it in the cache."""

    def fit(self, table: TrainingTable, seed: int) -> Tagger: ...


def fit_tagger(learner: Learner, table: TrainingTable, seed: int) -> Tagger:
    """Spares learners the table with no entity, which a fold may be."""
    return learner.fit(table, seed) if len(table.entities) else SilentTagger()
