"""Leaves out most of the tokens that are plainly in no entity.

They are the bulk of any corpus and teach next to nothing, so batch learners finish
several times sooner without them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Ints, Mask, bounds_of
from spacy_ga_ensemble.learners.table import TrainingTable

# A smaller corpus is quick to learn whole.
_FEWEST_TOKENS = 20_000
# A token is always kept if the screen gives it this chance of being in an entity.
_DOUBTFUL = 0.1
_LEAST_COUNT = 5


def instructive_tokens(
    table: TrainingTable, gold: Ints, keep_easy: float, seed: int
) -> Mask:
    """The tokens to learn from.

    A quick classifier screens the tokens. Each is kept with a chance that grows, from
    `keep_easy`, with its likeness to an entity's. Entities and the tokens beside them
    are all kept, so that every step from one tag to another is.
    """
    from sklearn.linear_model import SGDClassifier

    inside = gold > 0
    if len(table) < _FEWEST_TOKENS or keep_easy == 1 or inside.all():
        return np.ones(len(table), dtype=bool)
    # Without rare features, the screen cannot memorise its way out of a doubt.
    common = int((table.counts >= _LEAST_COUNT).sum())
    if not common:
        return np.ones(len(table), dtype=bool)
    matrix = one_hot(table.ids, common, np.float32)
    screen = SGDClassifier(
        loss="log_loss",
        alpha=1e-6,
        max_iter=2,
        tol=None,
        learning_rate="constant",
        eta0=1 / table.ids.shape[1],
        random_state=seed,
    )
    doubt = screen.fit(matrix, inside).predict_proba(matrix)[:, 1]
    needed = inside | np.roll(inside, 1) | np.roll(inside, -1)
    chances = np.clip(doubt / _DOUBTFUL + needed, keep_easy, 1)
    return np.random.default_rng(seed).random(len(table)) < chances


def one_hot(ids: Ints, feature_count: int, dtype: type[np.floating[Any]]) -> Any:
    """A sparse (tokens, features) matrix. Ids outside its columns are left out."""
    from scipy.sparse import csr_matrix

    present = (ids >= 0) & (ids < feature_count)
    ones: NDArray[Any] = np.ones(present.sum(), dtype=dtype)
    parts = ones, ids[present], bounds_of(present.sum(axis=1))
    return csr_matrix(parts, shape=(len(ids), feature_count))
