"""Which features are worth saving."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, Mask


def useful_rows(weights: Floats, counts: Ints, negligible_share: float) -> Mask:
    """All but the features that together have this share of the model's effect.

    A feature's effect is its squared weights times the root of its count. Rare names
    matter more on new text than their counts say: weighing by the count itself cost
    several times as much F1 on dev sets, for the same size.
    """
    effects = np.einsum("ij,ij->i", weights, weights) * np.sqrt(counts)
    order = np.argsort(effects, kind="stable")
    useful = np.empty(len(order), dtype=bool)
    useful[order] = effects[order].cumsum() > negligible_share * effects.sum()
    return useful
