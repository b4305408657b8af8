"""Feature dropout, which stops a model from leaning on the words it has memorised."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.features.hashing import mix


@compiled
def drop_features(ids: Ints, rate: float, seed: int) -> Ints:
    """A copy of the (tokens, columns) ids with this share of them set to -1."""
    kept = np.empty_like(ids)
    limit = int(rate * 2**16)
    stream = mix(seed, 1)
    for token in range(ids.shape[0]):
        for column in range(ids.shape[1]):
            draw = mix(token * ids.shape[1] + column, stream) & 0xFFFF
            kept[token, column] = -1 if draw < limit else ids[token, column]
    return kept
