from itertools import product

import numpy as np
import pytest

from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.taggers.lattice import Lattice
from spacy_ga_ensemble.taggers.marginals import _by_label


@pytest.mark.parametrize("scheme", ["bilou", "iob2", "ioe2", "io"])
def test_marginals_are_sums_over_all_valid_sequences(scheme):
    rng, tags = np.random.default_rng(0), TagSet(("A", "B"), scheme)
    lattice = Lattice(tags, rng.normal(size=(len(tags), len(tags))), 1.5)
    scores = rng.normal(0, 2, (4, len(tags))).astype(np.float32)
    sums = np.zeros((3, 3))
    for path in product(range(len(tags)), repeat=3):
        steps = (0, *path), (*path, 0)
        if tags.allowed[steps].all():
            total = lattice.transitions[steps].sum() + scores[[1, 2, 3], path].sum()
            sums[[0, 1, 2], tags.label_ids[list(path)]] += np.exp(total / 1.5)
    found = _by_label(lattice, scores, np.array([0, 1, 4], np.int32))
    assert found[1:] == pytest.approx((sums / sums[0].sum())[:, :2], abs=1e-3)
