"""Trains a CRF over any network on summed feature embeddings and dense inputs.

Its loss is the neural learner's. Adam trains the network, on a few sentences at a time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Halves, Ints, Keys, bounds_of
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.features.index import FeatureIndex
from spacy_ga_ensemble.learners.adagrad import (
    Layer,
    final_embeddings,
    new_layer,
    new_transitions,
    update_embeddings,
    update_transitions,
)
from spacy_ga_ensemble.learners.adam import Adam
from spacy_ga_ensemble.learners.lattice_gradient import lattice_gradients
from spacy_ga_ensemble.learners.neural import NeuralSettings
from spacy_ga_ensemble.learners.projection_training import ProjectionTrainer
from spacy_ga_ensemble.learners.sampling import (
    Epoch,
    cut_short,
    drop_features,
    epochs_over,
    handicap,
)
from spacy_ga_ensemble.learners.table import TrainingTable
from spacy_ga_ensemble.taggers.lattice import Lattice
from spacy_ga_ensemble.taggers.projected import ProjectedTagger
from spacy_ga_ensemble.taggers.steps import Steps
from spacy_ga_ensemble.taggers.summing import SummingTagger, sum_rows
from spacy_ga_ensemble.taggers.tagger import Tagger

_BATCH_SENTENCES = 16
_FEWEST_BATCHES = 16  # in an epoch; a small corpus gets smaller ones
_NEGLIGIBLE_GRADIENT = 1e-5  # squared


class Trainer(Protocol):
    optimizer: Adam

    def forward(
        self, embedded: Floats, bounds: Ints
    ) -> tuple[Floats, Callable[[Floats], tuple[Floats, Any]]]:
        """The tags' scores, and from their gradient to the input's and its own."""


@dataclass(frozen=True)
class NetworkCrf(NeuralSettings):
    inputs: tuple[str, ...] = ()  # the dense arrays that it reads
    embedding_pace: ClassVar[float] = 0.5

    def trainer(self, tags: int, random: np.random.Generator) -> Trainer:
        raise NotImplementedError

    def tagger(
        self, index: FeatureIndex, embeddings: Halves, lattice: Lattice, trainer: Any
    ) -> SummingTagger:
        raise NotImplementedError

    def fit(self, table: TrainingTable, seed: int) -> Tagger:
        tags = TagSet(table.entities.labels, self.scheme)
        gold, steps = tags.encode(table.entities, len(table)), Steps.of(tags)
        random = np.random.default_rng(seed)
        trainer = self.trainer(len(tags), random)
        inputs = {
            n: ProjectionTrainer(table.dense[n], self.width, random)
            for n in self.inputs
        }
        count = len(table.index)
        embeddings = new_layer(np.zeros((count, self.width), np.float32), count)
        transitions = new_transitions(steps, tags)
        no_bias = np.zeros(self.width, dtype=np.float32)
        sentences = cut_short(table.sentence_bounds, gold)
        for epoch in epochs_over(sentences, self.epochs, random):
            for turn, tokens, bounds in _batches(epoch, sentences):
                wanted, pace = gold[tokens], 1 - epoch.progress[turn]
                kept = table.ids[tokens]
                drop_features(kept, float(self.dropout), epoch.seed + turn, kept)
                embedded = sum_rows(embeddings.weights, no_bias, kept)
                for each in inputs.values():
                    embedded += each.forward(tokens)
                scores, backprop = trainer.forward(embedded, bounds)
                handicap(scores, wanted, float(self.margin), float(self.miss_margin))
                of_scores, of_steps = lattice_gradients(
                    scores, wanted, bounds, steps, transitions.weights
                )
                of_embedded, of_network = backprop(of_scores)
                trainer.optimizer.update(of_network, pace)
                for each in inputs.values():
                    each.update(of_embedded, pace)
                _update_tokens(
                    embeddings, kept, of_embedded, pace * self.embedding_pace
                )
                update_transitions(transitions, of_steps, pace)
        lattice = Lattice.of_steps(tags, transitions.weights, self.temperature)
        features = final_embeddings(table, embeddings, self.dropout)
        tagger: Any = self.tagger(*features, lattice, trainer)
        projections = {name: each.projection() for name, each in inputs.items()}
        return ProjectedTagger(tagger, projections) if inputs else tagger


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
