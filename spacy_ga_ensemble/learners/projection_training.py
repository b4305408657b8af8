"""Learning to project each token's dense vectors onto a network's first layer."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Keys
from spacy_ga_ensemble.core.dense import Dense
from spacy_ga_ensemble.learners.adam import Adam, dropout_mask
from spacy_ga_ensemble.taggers.projected import Projection, centred

_RATE, _DECAY, _DROPOUT = 0.0015, 0.05, 0.3
_SAMPLED_TOKENS = 5000
_MASKS = 1024  # drawing a new one for each token would take as long as the rest
_LEAST_DEVIATION = 0.01  # of the mean one, so that a constant unit stays small


class ProjectionTrainer:
    """Each dimension is standardised on the training text."""

    def __init__(self, dense: Dense, width: int, random: np.random.Generator) -> None:
        self._dense, self._random = dense, random
        sample = dense.vectors(
            slice(None, None, len(dense.rows) // _SAMPLED_TOKENS + 1)
        )
        self._mean, deviations = sample.mean(axis=0), sample.std(axis=0)
        least = _LEAST_DEVIATION * deviations.mean() or np.float32(1)
        self._scales = 1 / np.maximum(deviations, least)
        size = len(self._mean)
        self._masks = dropout_mask(random, (_MASKS, size), _DROPOUT) * self._scales
        self._weights = random.normal(0, 0.5 * size**-0.5, (size, width)).astype("f4")
        self._optimizer = Adam([self._weights], _RATE, _DECAY)

    def forward(self, tokens: Keys) -> Floats:
        self._inputs = centred(self._dense.table, self._dense.rows[tokens], self._mean)
        self._inputs *= self._masks[self._random.integers(_MASKS, size=len(tokens))]
        return self._inputs @ self._weights

    def update(self, gradient: Floats, pace: float) -> None:
        """Given the gradient of what the latest `forward` returned."""
        self._optimizer.update([self._inputs.T @ gradient], pace)

    def projection(self) -> Projection:
        weights = self._weights * self._scales[:, None]
        return Projection(self._dense.origin, self._mean, weights)
