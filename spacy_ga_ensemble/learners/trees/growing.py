"""Growing an unpruned C4.5 tree.

One histogram, of weight by class and bin, serves the whole tree. A node's largest
child inherits it, less the rows of the other children. Gain ratio favours lopsided
splits, so a row is counted a few times rather than once at each level.
"""

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.compiled import compiled_with_arrays
from spacy_ga_ensemble.learners.trees.nodes import (
    NODE,
    TOLERANCE,
    Dealer,
    Nodes,
    RowWeights,
    deal_rows,
)
from spacy_ga_ensemble.learners.trees.splits import Search, best_test
from spacy_ga_ensemble.learners.trees.table import Table


def grow(table: Table, weights: RowWeights, min_leaf: float) -> tuple[Nodes, Ints]:
    """The nodes, parents before children, and the order of rows that they index."""
    order = np.arange(len(table.classes), dtype=np.int32)
    nodes = np.zeros(2 * len(order), dtype=NODE)
    nodes[0]["end"] = len(order)
    search, dealer = Search.for_table(table), Dealer.for_table(table)
    count = _grow(nodes, order, table, weights, float(min_leaf), search, dealer)
    return nodes[:count], order


@compiled_with_arrays
def _grow(
    nodes: Nodes,
    order: Ints,
    table: Table,
    weights: RowWeights,
    min_leaf: float,
    search: Search,
    dealer: Dealer,
) -> int:
    histogram, totals = search.histogram, search.totals
    node_count, index = 1, 0
    while index < node_count:
        node = nodes[index]
        index += 1
        if node["child_count"] or node["settled"]:
            continue
        rows = order[node["start"] : node["end"]]
        for k in range(len(totals)):
            totals[k] = 0
        for row in rows:
            totals[table.classes[row]] += weights.of_rows[row]
        if not _may_split(totals, weights.unit, min_leaf):
            continue
        _count(table, weights.of_rows, rows, histogram, 1.0)
        # Follow the largest children down. The others wait for their turn above.
        while _may_split(totals, weights.unit, min_leaf):
            column, threshold = best_test(table, search, rows, weights.unit, min_leaf)
            if column < 0:
                break
            count = deal_rows(rows, table.codes[column], threshold, dealer)
            node["column"], node["threshold"] = column, threshold
            node["first_child"], node["child_count"] = node_count, count
            bounds, largest = dealer.bounds, 0
            for i in range(count):
                child = nodes[node_count + i]
                child["branch"] = dealer.branches[i]
                child["start"] = node["start"] + bounds[i]
                child["end"] = node["start"] + bounds[i + 1]
                if bounds[i + 1] - bounds[i] > bounds[largest + 1] - bounds[largest]:
                    largest = i
            for leaving in (rows[: bounds[largest]], rows[bounds[largest + 1] :]):
                _count(table, weights.of_rows, leaving, histogram, -1.0)
                for row in leaving:
                    totals[table.classes[row]] -= weights.of_rows[row]
            node = nodes[node_count + largest]
            node_count += count
            rows = order[node["start"] : node["end"]]
        node["settled"] = True
        if len(rows) * len(table.codes) < histogram.size:
            _count(table, weights.of_rows, rows, histogram, -1.0)
        else:
            for k in range(len(histogram)):
                for i in range(histogram.shape[1]):
                    histogram[k, i] = 0
    return node_count


@compiled_with_arrays
def _may_split(totals: Keys, unit: float, min_leaf: float) -> bool:
    total, heaviest = 0, 0
    for weight in totals:
        total += weight
        heaviest = max(heaviest, weight)
    mixed = (total - heaviest) * unit >= TOLERANCE
    return mixed and total * unit > 2 * min_leaf - TOLERANCE


@compiled_with_arrays
def _count(
    table: Table, weights: Keys, rows: Ints, histogram: Keys, sign: float
) -> None:
    """Add the rows, or take them away. An integer sign would be compiled twice."""
    classes, bins, bounds = table.classes, table.unusual_bins, table.row_bounds
    for row in rows:
        weight = int(sign) * weights[row]
        row_class = np.uint32(classes[row])  # unsigned indices are not wrapped
        for i in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            histogram[row_class, bins[i]] += weight
