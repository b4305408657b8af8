"""One C4.5 tree, from weighted rows to stored arrays."""

import math

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints
from spacy_ga_ensemble.learners.trees.growing import grow
from spacy_ga_ensemble.learners.trees.nodes import NOMINAL, Nodes, RowWeights
from spacy_ga_ensemble.learners.trees.pruning import prune
from spacy_ga_ensemble.learners.trees.table import Table
from spacy_ga_ensemble.taggers.forest import Tree

_WEIGHT_BITS = 61


def fit_tree(
    table: Table, weights: Doubles, *, min_leaf: float, confidence: float
) -> tuple[Tree, Ints]:
    """The pruned tree, and the class that it gives each training row."""
    unit = 2.0 ** (math.ceil(math.log2(weights.sum())) - _WEIGHT_BITS)
    fixed = RowWeights(np.maximum(weights / unit, 1).astype(np.int64), unit)
    nodes, order = grow(table, fixed, min_leaf)
    nodes, order = prune(nodes, order, table, fixed, confidence)
    nodes = _reachable(nodes)
    leaves = nodes[nodes["child_count"] == 0]
    leaves = leaves[leaves["start"].argsort()]
    predicted = np.empty(len(order), dtype=np.int32)
    predicted[order] = np.repeat(leaves["best_class"], leaves["end"] - leaves["start"])
    return _stored(nodes, table), predicted


def _reachable(nodes: Nodes) -> Nodes:
    """The root's tree, level by level, so that child counts alone give its shape."""
    levels = [np.zeros(1, dtype=np.int64)]
    while len(levels[-1]):
        firsts, counts = (nodes[f][levels[-1]] for f in ("first_child", "child_count"))
        offsets = np.repeat(firsts - counts.cumsum() + counts, counts)
        levels.append(offsets + np.arange(len(offsets)))
    return nodes[np.concatenate(levels)]


def _stored(nodes: Nodes, table: Table) -> Tree:
    """The tree that tests values instead of codes."""
    parent_ids = np.repeat(np.arange(len(nodes)), nodes["child_count"])
    parents, children = nodes[parent_ids], nodes[1:]
    nominal = parents["threshold"] == NOMINAL
    codes = np.where(nominal, children["branch"], parents["threshold"])
    values = table.bin_values[table.bin_bounds[parents["column"]] + codes]
    # A value without a branch gets its node's class, so such leaves can go.
    kept = ~nominal | (children["child_count"] > 0)
    kept |= children["best_class"] != parents["best_class"]
    counts = np.bincount(parent_ids[kept], minlength=len(nodes))
    firsts = 1 + counts.cumsum() - counts
    tests = np.column_stack([nodes["column"], firsts, counts, nodes["best_class"]])
    kept = np.r_[True, kept]
    return Tree(tests[kept].astype(np.int32), np.r_[0, values][kept])
