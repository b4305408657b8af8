"""An averaged structured perceptron (Collins 2002), with a margin and dropout."""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.errors import check_range
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.features.index import FeatureIndex
from spacy_ga_ensemble.learners.learner import TrainingTable
from spacy_ga_ensemble.learners.sampling import (
    Epoch,
    cut_short,
    drop_features,
    epochs_over,
    handicap,
    tag_at,
)
from spacy_ga_ensemble.taggers.lattice import Lattice, Steps, step_between, viterbi
from spacy_ga_ensemble.taggers.linear import LinearTagger
from spacy_ga_ensemble.taggers.summing import sum_rows

_NEGLIGIBLE_WEIGHT = 0.3  # where one update adds 1


@dataclass(frozen=True)
class Perceptron:
    epochs: int = 8
    margin: float = 30.0
    miss_margin: float = 60.0
    dropout: float = 0.2
    scheme: str = "bilou"

    def __post_init__(self) -> None:
        check_range("epochs", self.epochs, 1)
        check_range("margin", self.margin, 0, 1000)
        check_range("miss_margin", self.miss_margin, 0, 1000)
        check_range("dropout", self.dropout, 0, 0.9)
        TagSet((), self.scheme)

    def fit(self, table: TrainingTable, seed: int) -> LinearTagger:
        tags = TagSet(table.entities.labels, self.scheme)
        gold = tags.encode(table.entities, len(table.values))
        index, ids = FeatureIndex.build(table.values)
        steps = Steps.of(tags)
        # Each has the current weights, then their updates weighted by time.
        weights = np.zeros((2, len(index), len(tags)), dtype=np.float32)
        step_weights = np.zeros((2, len(steps.earlier)), dtype=np.float32)
        settings = float(self.margin), float(self.miss_margin), float(self.dropout)
        bounds = cut_short(table.sentence_bounds, gold)
        for epoch in epochs_over(bounds, self.epochs, np.random.default_rng(seed)):
            _train(epoch, ids, gold, bounds, steps, weights, step_weights, *settings)
        averaged = weights[0]
        averaged -= weights[1]
        # Dropout trained the weights on only this share of each token's features.
        averaged *= 1 - self.dropout
        temperature = 5 + self.margin / 3
        lattice = Lattice.of_steps(tags, step_weights[0] - step_weights[1], temperature)
        bias = np.zeros(len(tags), dtype=np.float32)
        return LinearTagger.compacted(
            index, averaged, bias, lattice, _NEGLIGIBLE_WEIGHT
        )


@compiled
def _train(
    epoch: Epoch,
    ids: Ints,
    gold: Ints,
    sentence_bounds: Ints,
    steps: Steps,
    weights: Floats,
    step_weights: Floats,
    margin: float,
    miss_margin: float,
    dropout: float,
) -> None:
    no_bias = np.zeros(weights.shape[2], dtype=np.float32)
    for turn, sentence in enumerate(epoch.order):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        wanted, time = gold[start:end], epoch.progress[turn]
        kept = drop_features(ids[start:end], dropout, epoch.seed + turn)
        scores = sum_rows(weights[0], no_bias, kept)
        handicap(scores, wanted, margin, miss_margin)
        found = np.empty(end - start, dtype=np.int32)
        viterbi(scores, steps.earlier, steps.bounds, step_weights[0], found)
        for token in range(end - start + 1):
            right = tag_at(wanted, token - 1), tag_at(wanted, token)
            wrong = tag_at(found, token - 1), tag_at(found, token)
            if right == wrong:
                continue
            for (before, tag), sign in ((right, 1), (wrong, -1)):
                step = step_between(steps.earlier, steps.bounds, before, tag)
                step_weights[0, step] += sign
                step_weights[1, step] += sign * time
                if right[1] != wrong[1]:
                    for feature in kept[token]:
                        if feature >= 0:
                            weights[0, feature, tag] += sign
                            weights[1, feature, tag] += sign * time
