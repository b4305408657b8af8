"""A CRF over a two-way LSTM, which sees the whole sentence and not only a window.

Its loss is the neural learner's. Adam trains the network, on a few sentences at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, Keys, bounds_of
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.learners.adagrad import (
    Layer,
    final_embeddings,
    new_layer,
    new_transitions,
    update_embeddings,
    update_transitions,
)
from spacy_ga_ensemble.learners.lattice_gradient import lattice_gradients
from spacy_ga_ensemble.learners.network_training import NetworkTrainer
from spacy_ga_ensemble.learners.neural import NeuralSettings
from spacy_ga_ensemble.learners.sampling import (
    Epoch,
    cut_short,
    drop_features,
    epochs_over,
    handicap,
)
from spacy_ga_ensemble.learners.table import TrainingTable
from spacy_ga_ensemble.taggers.lattice import Lattice
from spacy_ga_ensemble.taggers.recurrent import RecurrentTagger
from spacy_ga_ensemble.taggers.steps import Steps
from spacy_ga_ensemble.taggers.summing import sum_rows

_BATCH_SENTENCES = 16
_FEWEST_BATCHES = 16  # in an epoch; a small corpus gets smaller ones
_EMBEDDING_PACE = 0.5
_UNIT_DROPOUT = 0.25  # the setting `dropout` is that of the features
_NEGLIGIBLE_GRADIENT = 1e-5  # squared


@dataclass(frozen=True)
class RecurrentCrf(NeuralSettings):
    def fit(self, table: TrainingTable, seed: int) -> RecurrentTagger:
        tags = TagSet(table.entities.labels, self.scheme)
        gold = tags.encode(table.entities, len(table))
        index, ids = table.index, table.ids
        steps = Steps.of(tags)
        random = np.random.default_rng(seed)
        trainer = NetworkTrainer(self.width, len(tags), random, _UNIT_DROPOUT)
        embeddings = new_layer(
            np.zeros((len(index), self.width), np.float32), len(index)
        )
        transitions = new_transitions(steps, tags)
        no_bias = np.zeros(self.width, dtype=np.float32)
        sentences = cut_short(table.sentence_bounds, gold)
        for epoch in epochs_over(sentences, self.epochs, random):
            for turn, tokens, bounds in _batches(epoch, sentences):
                wanted, pace = gold[tokens], 1 - epoch.progress[turn]
                kept = ids[tokens]
                drop_features(kept, float(self.dropout), epoch.seed + turn, kept)
                embedded = sum_rows(embeddings.weights, no_bias, kept)
                scores, backprop = trainer.forward(embedded, bounds)
                handicap(scores, wanted, float(self.margin), float(self.miss_margin))
                of_scores, of_steps = lattice_gradients(
                    scores, wanted, bounds, steps, transitions.weights
                )
                of_embedded, of_network = backprop(of_scores)
                trainer.update(of_network, pace)
                _update_tokens(embeddings, kept, of_embedded, pace * _EMBEDDING_PACE)
                update_transitions(transitions, of_steps, pace)
        return RecurrentTagger(
            *final_embeddings(table, embeddings, self.dropout),
            Lattice.of_steps(tags, transitions.weights, self.temperature),
            trainer.network,
        )


def _batches(epoch: Epoch, sentences: Ints) -> Iterator[tuple[int, Keys, Ints]]:
    """Each one's place in the epoch, its tokens, and its sentences' bounds."""
    size = min(max(len(epoch.order) // _FEWEST_BATCHES, 1), _BATCH_SENTENCES)
    for turn in range(0, len(epoch.order), size):
        chosen = epoch.order[turn : turn + size]
        lengths = sentences[chosen + 1] - sentences[chosen]
        bounds = bounds_of(lengths)
        shifts = np.repeat(sentences[chosen] - bounds[:-1], lengths)
        yield turn, shifts + np.arange(bounds[-1]), bounds


@compiled
def _update_tokens(embeddings: Layer, ids: Ints, gradient: Floats, pace: float) -> None:
    for token in range(len(ids)):
        size = np.float32(0)
        for unit in range(gradient.shape[1]):
            size += gradient[token, unit] * gradient[token, unit]
        if size > _NEGLIGIBLE_GRADIENT:
            update_embeddings(embeddings, ids[token], gradient[token], pace)
