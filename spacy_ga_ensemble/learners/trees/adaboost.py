"""AdaBoost.M1 over C4.5, by reweighting the rows."""

import math
from collections.abc import Sequence

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys, Mask
from spacy_ga_ensemble.learners.trees.c45 import fit_tree
from spacy_ga_ensemble.learners.trees.nodes import TOLERANCE
from spacy_ga_ensemble.learners.trees.table import code_table
from spacy_ga_ensemble.taggers.forest import Forest, Tree


def boost(
    blocks: Sequence[Keys],
    numeric: Mask,
    classes: Ints,
    class_count: int,
    *,
    rounds: int,
    min_leaf: float,
    confidence: float,
) -> Forest:
    """Fit up to `rounds` trees to the columns of some (rows, columns) blocks.

    Boosting stops at a tree whose weighted error is zero, or a half or more. That
    tree has no usable vote, so it is kept only if it is the first.
    """
    table = code_table(blocks, numeric, classes, class_count)
    weights = np.ones(len(classes))
    trees: list[Tree] = []
    votes: list[float] = []
    for _ in range(rounds):
        tree, predicted = fit_tree(
            table, weights, min_leaf=min_leaf, confidence=confidence
        )
        wrong = predicted != classes
        error = weights[wrong].sum() / weights.sum()
        if not TOLERANCE <= error <= 0.5 - TOLERANCE:
            if not trees:
                trees, votes = [tree], [1.0]
            break
        odds = (1 - error) / error
        trees.append(tree)
        votes.append(math.log(odds))
        weights[wrong] *= odds
        # Leaf sizes and pruning count instances, so the total must stay the same.
        weights *= len(weights) / weights.sum()
    return Forest.of(trees, votes, table.numeric, class_count)
