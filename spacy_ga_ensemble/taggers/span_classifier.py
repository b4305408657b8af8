"""A network that labels whole spans, and so errs in other places than a CRF does.

A token's hidden layer is that of `HeadCrf`. A span's is the sum of projections of its
first token, its last and its mean, and of an embedding of its length, much as in Lee et
al. (2017). A softmax over that gives class 0, which is no entity, or a label.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from spacy_ga_ensemble.core.arrays import (
    Floats,
    Halves,
    Ints,
    Keys,
    bounds_of,
    owners_of,
    ranges_from,
)
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, checked_array, checked_labels, require
from spacy_ga_ensemble.features.feature_set import FeatureIndex
from spacy_ga_ensemble.taggers.gradients import Adam, dropout_mask, final_embeddings
from spacy_ga_ensemble.taggers.learner import (
    TrainingTable,
    cut_short,
    epochs_over,
    handicap,
)
from spacy_ga_ensemble.taggers.networks import (
    InputTrainer,
    Projection,
    add_inputs,
    add_product,
    checked_projections,
    minibatches,
)
from spacy_ga_ensemble.taggers.settings import SpanClassifierSettings
from spacy_ga_ensemble.taggers.tagger import Tagger

_RATE, _DECAY, _UNIT_DROPOUT = 0.003, 0.05, 0.2
_HEAD_START = 5  # of class 0, which nearly every span has
_NEGLIGIBLE_LEAD = 7  # a span where class 0 rightly has this lead needs no update
_LOWEST_LOG = -20  # smaller chances would become slow, subnormal floats

# Time grows with the longest span, so the rare longer entities are left to others.
_COVERED_SHARE, _LONGEST = 0.995, (6, 24)
_LEAST_SCORE = 0.3  # low, since the vote can only reject
_TOKENS_AT_ONCE = 512
_PARTS = 3  # the first token, the last and the mean


class SpanNetwork(NamedTuple):
    bias: Floats  # of a token's hidden layer
    parts: Floats  # (3, width, width)
    lengths: Floats  # (longest, width)
    output: Floats
    class_bias: Floats


def _all_spans(limits: Ints, longest: int) -> tuple[Ints, Ints]:
    """Starts and lengths, given where each token's sentence ends."""
    bounds = bounds_of(np.minimum(limits - np.arange(len(limits)), longest))
    lengths = ranges_from(np.ones_like(limits), bounds)
    return owners_of(bounds), lengths.astype(np.int32)


def _pooling(starts: Ints, lengths: Ints, tokens: int, longest: int) -> Any:
    """A sparse matrix, from the tokens' parts and then all lengths, to the spans."""
    from scipy.sparse import csr_array

    singles = starts, tokens + starts + lengths - 1, _PARTS * tokens + lengths - 1
    sizes = lengths + len(singles)
    bounds = bounds_of(sizes)
    columns = ranges_from(2 * tokens + starts - len(singles), bounds)
    shares = (1 / lengths).astype(np.float32).repeat(sizes)
    for place, single in enumerate(singles):
        columns[bounds[:-1] + place], shares[bounds[:-1] + place] = single, 1
    shape = len(starts), _PARTS * tokens + longest
    return csr_array((shares, columns, bounds), shape=shape)


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), _LOWEST_LOG))
    return odds / odds.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class SpanTagger(Tagger, kind="spans"):
    """Like a `SummingTagger`, it is asked to `decode` the sums of its `weights`."""

    names: tuple[str, ...]
    index: FeatureIndex
    weights: Halves
    inputs: Mapping[str, Projection]
    network: SpanNetwork

    @property
    def labels(self) -> tuple[str, ...]:
        return self.names

    @property
    def bias(self) -> Floats:
        return self.network.bias

    def decode(self, sums: Floats, first: int, batch: Batch) -> Spans:
        """The likeliest spans that do not overlap."""
        units = sums[:, first : first + len(self.bias)].copy()
        add_inputs(units, self.inputs, batch)
        np.maximum(units, 0, out=units)
        bounds = batch.text.sentence_bounds
        limits = bounds[1:].repeat(np.diff(bounds))
        found = [Spans.from_triples([], self.names)]
        for at in range(0, len(units), _TOKENS_AT_ONCE):
            own = limits[at : at + _TOKENS_AT_ONCE] - at
            found.append(self._likely(units[at:], own).shifted(at))
        return _without_overlaps(Spans.concatenate(found), len(units))

    def _likely(self, units: Floats, limits: Ints) -> Spans:
        """Of the spans that start at the first tokens, whose sentences end at these."""
        network, longest = self.network, len(self.network.lengths)
        starts, lengths = _all_spans(limits, longest)
        units = units[: len(limits) + longest]
        parts = np.zeros((_PARTS, *units.shape), dtype=np.float32)
        for part, weights in zip(parts, network.parts, strict=True):
            add_product(part, units, weights)
        pooling = _pooling(starts, lengths, len(units), longest)
        hidden = np.maximum(pooling @ np.vstack([*parts, network.lengths]), 0)
        scores = np.tile(network.class_bias, (len(hidden), 1))
        add_product(scores, hidden, network.output)
        chances = _softmax(scores)[:, 1:]
        rows = np.column_stack([starts, starts + lengths, chances.argmax(axis=1)])
        best = chances.max(axis=1)
        return Spans(self.names, rows.astype(np.int32), best).take(best > _LEAST_SCORE)

    def to_state(self) -> State:
        return self.index.to_state() | {
            "labels": self.names,
            "embeddings": self.weights,
            "inputs": {name: each._asdict() for name, each in self.inputs.items()},
            "network": self.network._asdict(),
        }

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        labels = checked_labels(state)
        index = FeatureIndex.from_state(state, column_count)
        embeddings = checked_array(state, "embeddings", np.float16, (len(index), None))
        width, longest = embeddings.shape[1], len(state["network"]["lengths"])
        require(width and longest and labels, "the network is empty")
        shapes = _shapes(width, longest, len(labels) + 1)
        arrays = (
            checked_array(state["network"], name, np.float32, shape)
            for name, shape in zip(SpanNetwork._fields, shapes, strict=True)
        )
        inputs = checked_projections(state, width)
        return cls(labels, index, embeddings, inputs, SpanNetwork(*arrays))


def _shapes(width: int, longest: int, classes: int) -> list[tuple[int, ...]]:
    """In the order of `SpanNetwork`'s fields."""
    parts = _PARTS, width, width
    return [(width,), parts, (longest, width), (width, classes), (classes,)]


def _without_overlaps(spans: Spans, token_count: int) -> Spans:
    kept, taken = np.zeros(len(spans), dtype=bool), bytearray(token_count)
    rows = spans.rows.tolist()
    for span in (
        () if spans.scores is None else np.argsort(-spans.scores, kind="stable")
    ):
        start, end, _ = rows[span]
        if taken.find(1, start, end) < 0:
            kept[span], taken[start:end] = True, b"\1" * (end - start)
    return spans.take(kept)


def span_scores(
    network: SpanNetwork, embedded: Floats, mask: Floats, starts: Ints, lengths: Ints
) -> tuple[Floats, Callable[[Keys, Floats], tuple[Floats, SpanNetwork]]]:
    """(spans, classes), and from some rows' gradient to the input's and its own."""
    units = embedded + network.bias
    slopes = mask * (units > 0)
    units *= slopes
    pooling = _pooling(starts, lengths, len(units), len(network.lengths))
    hidden = pooling @ np.vstack([*(units @ network.parts), network.lengths])
    np.maximum(hidden, 0, out=hidden)

    def backprop(spans: Keys, of_scores: Floats) -> tuple[Floats, SpanNetwork]:
        own = hidden[spans]
        of_pooled = pooling[spans].T @ (of_scores @ network.output.T * (own > 0))
        of_parts, of_lengths = np.split(of_pooled, [_PARTS * len(units)])
        of_parts = of_parts.reshape(_PARTS, *units.shape)
        of_units = (of_parts @ network.parts.swapaxes(1, 2)).sum(axis=0) * slopes
        return of_units, SpanNetwork(
            bias=of_units.sum(axis=0),
            parts=units.T @ of_parts,
            lengths=of_lengths,
            output=own.T @ of_scores,
            class_bias=of_scores.sum(axis=0),
        )

    return hidden @ network.output + network.class_bias, backprop


class SpanClassifier(SpanClassifierSettings):
    def fit(self, table: TrainingTable, seed: int) -> SpanTagger:
        if not self.inputs:  # embeddings start at 0, so no hidden unit would ever fire
            raise EnsembleError("span_ner needs `inputs`. With none, use neural_ner.")
        entities, (tags, gold) = table.entities, table.tags("io")
        gold_lengths = np.zeros(len(table), dtype=np.int32)  # at each entity's start
        gold_lengths[entities.starts] = entities.ends - entities.starts
        covered = np.quantile(gold_lengths[entities.starts], _COVERED_SHARE)
        longest = int(np.clip(np.ceil(covered), *_LONGEST))
        random = np.random.default_rng(seed)
        network = self._untrained(longest, len(tags), random)
        optimizer = Adam(network, _RATE, _DECAY)
        inputs = InputTrainer(table, self.inputs, self.width, self.dropout, random)
        sentences = cut_short(table.sentence_bounds, gold)
        for epoch in epochs_over(sentences, table.passes(self.epochs), random):
            for turn, tokens, bounds in minibatches(epoch, sentences):
                pace, limits = 1 - epoch.progress[turn], bounds[1:][owners_of(bounds)]
                starts, lengths = _all_spans(limits, longest)
                wanted = gold[tokens[starts]] * (
                    gold_lengths[tokens[starts]] == lengths
                )
                embedded = inputs.forward(tokens, epoch.seed + turn)
                mask = dropout_mask(random, embedded.shape, _UNIT_DROPOUT)
                scores, backprop = span_scores(network, embedded, mask, starts, lengths)
                handicap(scores, wanted, float(self.margin), float(self.miss_margin))
                lead = scores[:, 0] - scores[:, 1:].max(axis=1)
                doubtful = np.flatnonzero((wanted > 0) | (lead < _NEGLIGIBLE_LEAD))
                of_scores = _softmax(scores[doubtful])
                of_scores[np.arange(len(doubtful)), wanted[doubtful]] -= 1
                of_embedded, of_network = backprop(doubtful, of_scores)
                optimizer.update(of_network, pace)
                inputs.update(of_embedded, pace)
        for weights in (network.output, network.class_bias):
            weights /= 1 + self.margin / 2  # or else the scores would look too sure
        features = final_embeddings(table, inputs.embeddings, self.dropout)
        return SpanTagger(entities.labels, *features, inputs.projections(), network)

    def _untrained(
        self, longest: int, classes: int, random: np.random.Generator
    ) -> SpanNetwork:
        shapes = _shapes(self.width, longest, classes)
        network = SpanNetwork(*(np.zeros(shape, np.float32) for shape in shapes))
        for weights in (network.parts, network.output):
            weights[:] = random.normal(0, 0.6 * self.width**-0.5, weights.shape)
        network.class_bias[0] = _HEAD_START
        return network
