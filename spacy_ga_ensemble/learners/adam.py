"""Adam, for the dense weights of a network."""

from collections.abc import Iterable, Sequence

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats

_WARM_UP_STEPS = 50
_MEAN_RATE, _SQUARE_RATE = 0.1, 0.01


class Adam:
    """The warm-up stands in for its correction of its first estimates."""

    def __init__(
        self, weights: Sequence[Floats], rate: float, decay: float = 0
    ) -> None:
        self._weights, self._rate, self._decay = weights, rate, decay
        self._moments = [np.zeros((2, *each.shape), np.float32) for each in weights]
        self._steps = 0

    def update(self, gradients: Iterable[Floats], pace: float) -> None:
        self._steps += 1
        rate = np.float32(self._rate * pace * min(self._steps / _WARM_UP_STEPS, 1))
        for weights, gradient, (mean, square) in zip(
            self._weights, gradients, self._moments, strict=True
        ):
            mean += _MEAN_RATE * (gradient - mean)
            square += _SQUARE_RATE * (gradient * gradient - square) + 1e-12
            weights -= rate * mean / np.sqrt(square)
            if self._decay:
                weights *= 1 - rate * self._decay


def dropout_mask(
    random: np.random.Generator, shape: tuple[int, ...], share: float
) -> Floats:
    draws = random.integers(256, size=shape, dtype=np.uint8)
    return (draws >= 256 * share) * np.float32(1 / (1 - share))
