"""An averaged structured perceptron (Collins 2002), with a margin and dropout."""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.errors import check_range
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.features.index import FeatureIndex
from spacy_ga_ensemble.learners.learner import TrainingTable
from spacy_ga_ensemble.learners.sampling import drop_features
from spacy_ga_ensemble.taggers.lattice import Lattice, Steps, step_between, viterbi
from spacy_ga_ensemble.taggers.linear import LinearTagger, sum_rows


@dataclass(frozen=True)
class Perceptron:
    epochs: int = 10
    margin: float = 30.0
    dropout: float = 0.2
    scheme: str = "bilou"

    def __post_init__(self) -> None:
        check_range("epochs", self.epochs, 1)
        check_range("margin", self.margin, 0)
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
        random = np.random.default_rng(seed)
        sentence_count = len(table.sentence_bounds) - 1
        times = np.linspace(0, 1, self.epochs * sentence_count, endpoint=False)
        for epoch_times in times.reshape(self.epochs, -1):
            _epoch(
                ids,
                gold,
                table.sentence_bounds,
                random.permutation(sentence_count),
                epoch_times,
                *steps,
                weights,
                step_weights,
                self.margin,
                self.dropout,
                random.integers(2**62),
            )
        transitions = np.zeros((len(tags), len(tags)), dtype=np.float32)
        transitions.T[tags.allowed.T] = step_weights[0] - step_weights[1]
        averaged = weights[0]
        averaged -= weights[1]
        # Dropout trained the weights on only this share of each token's features.
        averaged *= 1 - self.dropout
        lattice = Lattice(tags, transitions, temperature=5 + self.margin / 3)
        bias = np.zeros(len(tags), dtype=np.float32)
        return LinearTagger.compacted(index, averaged, bias, lattice, negligible=0.3)


@compiled
def _epoch(
    ids: Ints,
    gold: Ints,
    sentence_bounds: Ints,
    order: Ints,
    times: Floats,
    earlier: Ints,
    bounds: Ints,
    weights: Floats,
    step_weights: Floats,
    margin: float,
    dropout: float,
    seed: int,
) -> None:
    no_bias = np.zeros(weights.shape[2], dtype=np.float32)
    for turn, sentence in enumerate(order):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        kept, wanted = (
            drop_features(ids[start:end], dropout, seed + turn),
            gold[start:end],
        )
        scores = sum_rows(weights[0], no_bias, kept)
        for token in range(end - start):
            scores[token, wanted[token]] -= margin
        found = np.empty(end - start, dtype=np.int32)
        viterbi(scores, earlier, bounds, step_weights[0], found)
        for token in range(end - start + 1):
            right, wrong = _tag_at(wanted, token), _tag_at(found, token)
            right_before, wrong_before = (
                _tag_at(wanted, token - 1),
                _tag_at(found, token - 1),
            )
            if right == wrong and right_before == wrong_before:
                continue
            for before, tag, sign in (
                (right_before, right, 1),
                (wrong_before, wrong, -1),
            ):
                step = step_between(earlier, bounds, before, tag)
                step_weights[0, step] += sign
                step_weights[1, step] += sign * times[turn]
                if right != wrong:
                    for feature in kept[token]:
                        if feature >= 0:
                            weights[0, feature, tag] += sign
                            weights[1, feature, tag] += sign * times[turn]


@compiled
def _tag_at(tags: Ints, token: int) -> int:
    """A sentence's edges count as `O`."""
    return tags[token] if 0 <= token < len(tags) else 0
