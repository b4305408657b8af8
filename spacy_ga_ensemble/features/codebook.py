"""Word vectors as a few integers each, which any learner can use as features."""

import warnings

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints
from spacy_ga_ensemble.core.storage import State, checked_array, require

CLUSTER_COUNTS = (32, 128, 512, 2048)
# Each further code clusters what the ones before it left unexplained, so that
# together they say where in its cluster a word lies.
RESIDUAL_CODES = 12
FIELDS = (
    *(f"cluster{count}" for count in CLUSTER_COUNTS),
    *(f"residual{number}" for number in range(RESIDUAL_CODES)),
)

_RESIDUAL_CENTRES = 32
_DIMENSIONS = 96
_FITTED_WORDS = 50_000
_WORDS_PER_CLUSTER = 3
ROWS_AT_ONCE = 4096


def projection_for(vectors: Floats) -> Floats:
    """(dimensions, fewer): the directions in which the commonest words differ."""
    sample = unit_rows(vectors[:_FITTED_WORDS]).astype(np.float64)
    directions = np.linalg.eigh(sample.T @ sample)[1][:, ::-1]
    return directions[:, :_DIMENSIONS].astype(np.float32)


class Codebook:
    """Centres for each of `FIELDS`."""

    def __init__(self, centres: list[Floats]) -> None:
        self._centres = centres

    @classmethod
    def fit(cls, vectors: Floats) -> "Codebook":
        """From vectors in order of falling frequency."""
        points = unit_rows(vectors[:_FITTED_WORDS])
        centres = [_k_means(points, count) for count in CLUSTER_COUNTS]
        last = centres[0]
        for _ in range(RESIDUAL_CODES):
            points = points - last[_nearest(points, last)]
            last = _k_means(points, _RESIDUAL_CENTRES)
            centres.append(last)
        return cls(centres)

    def codes(self, vectors: Floats) -> Ints:
        """(fields, words), counted from 1, and all 0 for a zero vector."""
        points = unit_rows(vectors)
        codes = [_nearest(points, c) for c in self._centres[: len(CLUSTER_COUNTS)]]
        last, chosen = self._centres[0], codes[0]
        for centres in self._centres[len(CLUSTER_COUNTS) :]:
            points = points - last[chosen]
            last, chosen = centres, _nearest(points, centres)
            codes.append(chosen)
        return (np.array(codes) + 1) * vectors.any(axis=1)

    def to_state(self) -> State:
        return dict(zip(FIELDS, self._centres, strict=True))

    @classmethod
    def from_state(cls, state: State, width: int) -> "Codebook":
        centres = [checked_array(state, f, np.float32, (None, width)) for f in FIELDS]
        require(all(map(len, centres)), "a clustering is empty")
        return cls(centres)


def unit_rows(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32, copy=False)


def _k_means(points: Floats, count: int) -> Floats:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    count = max(min(count, len(points) // _WORDS_PER_CLUSTER), 1)
    model = KMeans(count, init="random", n_init=1, max_iter=12, random_state=0)
    # One thread, or the centres would depend on the machine.
    with threadpool_limits(1), warnings.catch_warnings():
        # Words may share a vector, which leaves some clusters empty.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(points).cluster_centers_.astype(np.float32)


def _nearest(points: Floats, centres: Floats) -> Ints:
    half_lengths = (centres**2).sum(axis=1) / 2
    nearest = np.empty(len(points), dtype=np.int32)
    for first in range(0, len(points), ROWS_AT_ONCE):
        rows = slice(first, first + ROWS_AT_ONCE)
        nearest[rows] = (points[rows] @ centres.T - half_lengths).argmax(axis=1)
    return nearest
