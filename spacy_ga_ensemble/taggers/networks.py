"""A CRF over a network that also takes each token's dense vectors.

The vectors are projected onto the sum of the features' embeddings. Adam trains the
projections and the network, on a few sentences at a time.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from spacy_ga_ensemble.core.arrays import (
    Floats,
    Halves,
    Ints,
    Keys,
    bounds_of,
    ranges_from,
)
from spacy_ga_ensemble.core.batch import Batch, Dense
from spacy_ga_ensemble.core.compiled import add_rows, compiled, compiled_with_arrays
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.registry import TAGGERS, look_up_stored
from spacy_ga_ensemble.core.storage import State, checked_array, require
from spacy_ga_ensemble.features.feature_set import FeatureIndex
from spacy_ga_ensemble.taggers.gradients import (
    Adam,
    Layer,
    dropout_mask,
    final_embeddings,
    lattice_gradients,
    new_embeddings,
    new_transitions,
    update_embeddings,
    update_transitions,
)
from spacy_ga_ensemble.taggers.lattice import Lattice, Steps
from spacy_ga_ensemble.taggers.learner import (
    Epoch,
    TrainingTable,
    cut_short,
    drop_features,
    epochs_over,
    handicap,
)
from spacy_ga_ensemble.taggers.neural import NeuralTagger
from spacy_ga_ensemble.taggers.settings import HeadCrfSettings
from spacy_ga_ensemble.taggers.tagger import SummingTagger, Tagger, sum_rows

_TOKENS_AT_ONCE = 512

_PROJECTION_RATE, _PROJECTION_DECAY, _INPUT_DROPOUT = 0.0015, 0.05, 0.3
_SAMPLED_TOKENS = 5000
_ALONE_ONE_IN = 3  # steps, since a text to tag may be one sentence
_MASKS = 1024  # drawing a new one for each token would take as long as the rest
_LEAST_DEVIATION = 0.01  # of the mean one, so that a constant unit stays small

_EMBEDDING_PACE = 0.5
_MOST_WEIGHTS = 16_000_000  # of features, where dense inputs know the words too
_BATCH_SENTENCES = 16
_FEWEST_BATCHES = 16  # in an epoch; a small corpus gets smaller ones
_NEGLIGIBLE_GRADIENT = 1e-5  # squared

_HEAD_RATE, _HEAD_DECAY, _UNIT_DROPOUT = 0.003, 0.05, 0.3


class Projection(NamedTuple):
    """One input adds `(vector - mean) @ weights`."""

    origin: str
    mean: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class ProjectedTagger(SummingTagger, kind="projected"):
    """A tagger whose summed embeddings also take in each token's dense vectors."""

    inner: SummingTagger
    inputs: Mapping[str, Projection]

    @classmethod
    def around(cls, inner: SummingTagger, inputs: Mapping[str, Projection]) -> Self:
        return cls(inner.index, inner.weights, inner.bias, inner.lattice, inner, inputs)

    def scores(self, sums: Floats, first: int, batch: Batch) -> Floats:
        own = sums[:, first : first + len(self.bias)].copy()
        add_inputs(own, self.inputs, batch)
        return self.inner.scores(own, 0, batch)

    def to_state(self) -> State:
        return {
            "kind": self.inner.kind,
            "inner": self.inner.to_state(),
            "inputs": {name: each._asdict() for name, each in self.inputs.items()},
        }

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        require(state["kind"] in ("neural", "recurrent"), "it has no hidden layer")
        kind = look_up_stored(TAGGERS, state["kind"])
        inner = kind.from_state(state["inner"], column_count)
        return cls.around(inner, checked_projections(state, len(inner.bias)))


def add_inputs(sums: Floats, inputs: Mapping[str, Projection], batch: Batch) -> None:
    for name, (origin, mean, weights) in inputs.items():
        dense = batch.dense[name]
        if (dense.origin, dense.table.shape[1]) != (origin, len(mean)):
            raise EnsembleError(
                f"A member was trained on another {name!r} than this pipeline now "
                "has. Restore the files of one training, or train again."
            )
        for start in range(0, len(sums), _TOKENS_AT_ONCE):
            at = slice(start, start + _TOKENS_AT_ONCE)
            vectors = _centred(dense, dense.rows[at], mean)
            add_product(sums[at], vectors, weights)


def checked_projections(state: State, width: int) -> dict[str, Projection]:
    inputs = {}
    for name, each in state["inputs"].items():
        mean = checked_array(each, "mean", np.float32, (None,))
        weights = checked_array(each, "weights", np.float32, (len(mean), width))
        inputs[name] = Projection(each["origin"], mean, weights)
    return inputs


class HeadCrf(HeadCrfSettings):
    """A CRF over one hidden layer of dense inputs and feature embeddings together.

    A subclass may give it another network. Its loss is that of `NeuralCrf`.
    """

    def trainer(self, tags: int, random: np.random.Generator) -> Any:
        """What lies between the summed embeddings and the tags' scores, in training."""
        if not self.inputs:  # embeddings start at 0, so no hidden unit would ever fire
            raise EnsembleError("dense_ner needs `inputs`. With none, use neural_ner.")
        return HeadTrainer(self.width, tags, random)

    def fit(self, table: TrainingTable, seed: int) -> Tagger:
        tags, gold = table.tags(self.scheme)
        steps = Steps.of(tags)
        random = np.random.default_rng(seed)
        trainer = self.trainer(len(tags), random)
        inputs = InputTrainer(table, self.inputs, self.width, self.dropout, random)
        transitions = new_transitions(steps, tags)
        sentences = cut_short(table.sentence_bounds, gold)
        for epoch in epochs_over(sentences, table.passes(self.epochs), random):
            for turn, tokens, bounds in minibatches(epoch, sentences):
                wanted, pace = gold[tokens], 1 - epoch.progress[turn]
                embedded = inputs.forward(tokens, epoch.seed + turn)
                scores, backprop = trainer.forward(embedded, bounds)
                handicap(scores, wanted, float(self.margin), float(self.miss_margin))
                of_scores, of_steps = lattice_gradients(
                    scores, wanted, bounds, steps, transitions.weights
                )
                of_embedded, of_network = backprop(of_scores)
                trainer.optimizer.update(of_network, pace)
                inputs.update(of_embedded, pace)
                update_transitions(transitions, of_steps, pace)
        lattice = Lattice.of_steps(tags, transitions.weights, self.temperature)
        features = final_embeddings(table, inputs.embeddings, self.dropout)
        tagger = trainer.tagger(*features, lattice)
        projections = inputs.projections()
        return ProjectedTagger.around(tagger, projections) if projections else tagger


class InputTrainer:
    """Learns a token's first layer: its features' embeddings plus its projections."""

    def __init__(
        self,
        table: TrainingTable,
        names: tuple[str, ...],
        width: int,
        dropout: float,
        random: np.random.Generator,
    ) -> None:
        self.embeddings = new_embeddings(table, width)
        # The rest are the rarest. Their rows stay zero, and so take no memory.
        self._features = _MOST_WEIGHTS // width if names else len(table.index)
        self._ids, self._dropout = table.ids, float(dropout)
        self._no_bias = np.zeros(width, dtype=np.float32)
        self._dense = {
            n: ProjectionTrainer(table.dense[n], width, random) for n in names
        }

    def forward(self, tokens: Keys, seed: int) -> Floats:
        self._kept = self._ids[tokens]
        self._kept[self._kept >= self._features] = -1
        drop_features(self._kept, self._dropout, seed, self._kept)
        embedded = sum_rows(self.embeddings.weights, self._no_bias, self._kept)
        for each in self._dense.values():
            embedded += each.forward(tokens)
        return embedded

    def update(self, gradient: Floats, pace: float) -> None:
        """Given the gradient of what the latest `forward` returned."""
        for each in self._dense.values():
            each.update(gradient, pace)
        _update_tokens(self.embeddings, self._kept, gradient, pace * _EMBEDDING_PACE)

    def projections(self) -> dict[str, Projection]:
        return {name: each.projection() for name, each in self._dense.items()}


class HeadTrainer:
    def __init__(self, width: int, tags: int, random: np.random.Generator) -> None:
        self._random = random
        self.bias = np.zeros(width, dtype=np.float32)
        self.output = random.normal(0, 0.5 * width**-0.5, (width, tags)).astype("f4")
        self.tag_bias = np.zeros(tags, dtype=np.float32)
        self.optimizer = Adam(
            [self.bias, self.output, self.tag_bias], _HEAD_RATE, _HEAD_DECAY
        )

    def forward(
        self, embedded: Floats, bounds: Ints
    ) -> tuple[Floats, Callable[[Floats], tuple[Floats, list[Floats]]]]:
        """The tags' scores, and from their gradient to the input's and its own."""
        units = embedded + self.bias
        slopes = dropout_mask(self._random, units.shape, _UNIT_DROPOUT) * (units > 0)
        units *= slopes

        def backprop(of_scores: Floats) -> tuple[Floats, list[Floats]]:
            of_units = of_scores @ self.output.T * slopes
            own = [of_units.sum(axis=0), units.T @ of_scores, of_scores.sum(axis=0)]
            return of_units, own

        return units @ self.output + self.tag_bias, backprop

    def tagger(
        self, index: FeatureIndex, embeddings: Halves, lattice: Lattice
    ) -> NeuralTagger:
        output = np.vstack([self.output, self.tag_bias])
        return NeuralTagger(index, embeddings, self.bias, lattice, output)


class ProjectionTrainer:
    """Learns a `Projection`. Each dimension is standardised on the training text."""

    def __init__(self, dense: Dense, width: int, random: np.random.Generator) -> None:
        self._dense, self._random, self._steps = dense, random, 0
        step = len(dense.rows) // _SAMPLED_TOKENS + 1
        sample = dense.vectors(slice(None, None, step))
        self._mean, deviations = sample.mean(axis=0), sample.std(axis=0)
        least = _LEAST_DEVIATION * deviations.mean() or np.float32(1)
        self._scales = 1 / np.maximum(deviations, least)
        size = len(self._mean)
        self._masks = (
            dropout_mask(random, (_MASKS, size), _INPUT_DROPOUT) * self._scales
        )
        self._weights = random.normal(0, 0.5 * size**-0.5, (size, width)).astype("f4")
        self._optimizer = Adam([self._weights], _PROJECTION_RATE, _PROJECTION_DECAY)

    def forward(self, tokens: Keys) -> Floats:
        """Call it once a step, so that all inputs leave out the context together."""
        dense, rows = self._dense, self._dense.rows
        self._steps += 1
        if dense.alone is not None and self._steps % _ALONE_ONE_IN == 0:
            rows = dense.alone
        self._inputs = _centred(dense, rows[tokens], self._mean)
        self._inputs *= self._masks[self._random.integers(_MASKS, size=len(tokens))]
        return self._inputs @ self._weights

    def update(self, gradient: Floats, pace: float) -> None:
        """Given the gradient of what the latest `forward` returned."""
        self._optimizer.update([self._inputs.T @ gradient], pace)

    def projection(self) -> Projection:
        weights = self._weights * self._scales[:, None]
        return Projection(self._dense.origin, self._mean, weights)


@compiled_with_arrays
def add_product(target: Floats, vectors: Floats, matrix: Floats) -> None:
    """`target += vectors @ matrix`. Unlike BLAS, it rounds alike in any batch."""
    rows = np.arange(len(matrix), dtype=np.int32)
    for token in range(len(target)):
        add_rows(target, token, matrix, rows, vectors[token], len(rows))


def _centred(dense: Dense, rows: Ints, mean: Floats) -> Floats:
    """These rows less the mean. NumPy reads float16 several times more slowly."""
    each = np.arange(len(rows), dtype=np.int32).reshape(-1, 1)
    return sum_rows(dense.read(rows).view(np.uint16), -mean, each)


def minibatches(epoch: Epoch, sentences: Ints) -> Iterator[tuple[int, Keys, Ints]]:
    """Each one's place in the epoch, its tokens, and its sentences' bounds."""
    size = min(max(len(epoch.order) // _FEWEST_BATCHES, 1), _BATCH_SENTENCES)
    for turn in range(0, len(epoch.order), size):
        chosen = epoch.order[turn : turn + size]
        bounds = bounds_of(sentences[chosen + 1] - sentences[chosen])
        yield turn, ranges_from(sentences[chosen], bounds), bounds


@compiled
def _update_tokens(embeddings: Layer, ids: Ints, gradient: Floats, pace: float) -> None:
    for token in range(len(ids)):
        size = np.float32(0)
        for unit in range(gradient.shape[1]):
            size += gradient[token, unit] * gradient[token, unit]
        if size > _NEGLIGIBLE_GRADIENT:
            update_embeddings(embeddings, ids[token], gradient[token], pace)
