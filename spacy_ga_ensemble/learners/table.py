"""The training text as a learner sees it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys, Mask, bounds_of, owners_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.dense import Dense
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.feature_set import FeatureSet, pieces_of
from spacy_ga_ensemble.features.hashing import ABSENT
from spacy_ga_ensemble.features.index import FeatureIndex
from spacy_ga_ensemble.features.numbering import number_features

# The fields of a piece of a text, given the text's number and the piece's place in it.
Fields = Callable[[int, slice, Batch], Keys]


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """Tokens' features with their gold entities. Learners share it, and only read it.

    Tokens of unknown annotation are left out, and sentences are cut where they
    stood. `entities.labels` holds only labels that occur.
    """

    index: FeatureIndex  # a feature is one value in one column
    ids: Ints  # (tokens, columns): features, or -1 where a column has no value
    counts: Ints  # (features,): how often each occurs, which falls with the id
    numeric: Mask  # (columns,): which hold ordered numbers rather than names
    previous_tags: int  # how many of its own earlier tags the tagger should see
    sentence_bounds: Ints
    entities: Spans
    dense: Mapping[str, Dense] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        features: FeatureSet,
        parts: Sequence[LabelledText],
        batches: Sequence[Batch],
        fields: Fields,
    ) -> "TrainingTable":
        """From labelled texts, and the batch of each."""
        known = [~part.unknown for part in parts]

        def blocks() -> Iterator[Keys]:
            for number, batch in enumerate(batches):
                for place, piece in batch.pieces():
                    own, kept = fields(number, place, piece), known[number][place]
                    for bounds in pieces_of(piece.text.sentence_bounds):
                        yield features.columns(own, bounds)[
                            kept[bounds[0] : bounds[-1]]
                        ]

        offsets = bounds_of([each.sum() for each in known])
        lengths, entities = [], []
        for part, kept, offset in zip(parts, known, offsets, strict=False):
            # An unknown token ends a run of known ones, as a sentence's end does.
            runs = owners_of(part.text.sentence_bounds) + np.cumsum(part.unknown)
            lengths.append(np.unique(runs[kept], return_counts=True)[1])
            entities.append(part.entities.within(kept).shifted(offset))
        gold, columns = Spans.concatenate(entities), features.recipe.columns
        return cls(
            *number_features(blocks(), (offsets[-1], len(columns))),
            np.array([column.numeric for column in columns]),
            features.recipe.previous_tags,
            bounds_of(np.concatenate(lengths)),
            gold.with_labels([gold.labels[i] for i in np.unique(gold.label_ids)]),
            {
                name: Dense.concatenate(
                    [b.dense[name].take(k) for b, k in zip(batches, known, strict=True)]
                )
                for name in batches[0].dense
                if all(name in each.dense for each in batches)
            },
        )

    def __len__(self) -> int:
        return len(self.ids)

    def values(self, tokens: Mask | slice = slice(None)) -> Keys:
        """(tokens, columns), as a tagger's `predict` gets them. 0 stands for none."""
        return np.append(self.index.values, ABSENT)[self.ids[tokens]]
