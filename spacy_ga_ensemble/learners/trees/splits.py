"""Choosing a node's test as C4.5 release 8 does.

The test with the best gain ratio wins, among those of at least average gain.
Information is summed over instances, in nats, until the tests are compared.
"""

import math
from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Keys
from spacy_ga_ensemble.core.compiled import compiled_with_arrays
from spacy_ga_ensemble.learners.trees.nodes import NOMINAL, TOLERANCE, sort_codes
from spacy_ga_ensemble.learners.trees.table import Table

# Each side of a threshold holds this share of the weight per class, up to a limit.
_SIDE_SHARE = 0.1
_SIDE_LIMIT = 25.0
# A test this close to the average gain, in bits, still counts as average.
_GAIN_SLACK = 1e-3
_NATS_A_BIT = math.log(2)


class Search(NamedTuple):
    """The counts at the node in hand, and room to compare its tests."""

    histogram: Keys  # (classes, bins): fixed-point weight, but for the usual bins
    totals: Keys  # (classes,)
    present: Ints  # the classes that have weight. `by_class` holds only these
    bins: Ints  # the filled bins of one column
    by_class: Doubles  # (bins, classes): their instances
    sizes: Doubles  # (bins,): their instances in all
    seen: Ints  # (bins,): all zero between uses
    gains: Doubles  # (columns,)
    ratios: Doubles  # (columns,)
    cuts: Keys  # (columns, 2): the filled bins on each side of the best threshold

    @classmethod
    def for_table(cls, table: Table) -> "Search":
        classes, columns = table.class_count, len(table.codes)
        bins, widest = len(table.bin_values), np.diff(table.bin_bounds).max()
        return cls(
            np.zeros((classes, bins), dtype=np.int64),
            np.zeros(classes, dtype=np.int64),
            np.zeros(classes, dtype=np.int32),
            np.zeros(widest, dtype=np.int32),
            np.zeros((widest, classes)),
            np.zeros(widest),
            np.zeros(bins, dtype=np.int32),
            np.zeros(columns),
            np.zeros(columns),
            np.zeros((columns, 2), dtype=np.int64),
        )


@compiled_with_arrays
def best_test(
    table: Table, search: Search, rows: Ints, unit: float, min_leaf: float
) -> tuple[int, int]:
    """The column and threshold to test, or a column of -1 if no test is worth it."""
    histogram, totals, present, bins, by_class, sizes, seen, gains, ratios, cuts = (
        search
    )
    class_count, total, information = 0, 0.0, 0.0
    for k in range(len(totals)):
        if totals[k]:
            present[class_count] = k
            class_count += 1
            total += totals[k] * unit
            information -= _x_log_x(totals[k] * unit)
    information += _x_log_x(total)
    present = present[:class_count]
    min_side = max(min(_SIDE_SHARE * total / len(totals), _SIDE_LIMIT), min_leaf)
    min_side -= TOLERANCE

    gain_sum, averaged_count = 0.0, 0
    for column in range(len(gains)):
        ratios[column] = 0.0
        numeric = table.numeric[column]
        if numeric and len(rows) < 2 * min_side:
            continue  # a few heavy rows do not earn a threshold
        first, usual = table.bin_bounds[column], table.usual_bins[column]
        width = table.bin_bounds[column + 1] - first
        if width <= len(rows):
            for i in range(width):
                bins[i] = first + i
        else:
            # Few rows and many values: the rows say which bins to look in.
            bins[0], seen[usual], width = usual, 1, 1
            for i in range(len(rows)):
                found = first + table.codes[column, rows[i]]
                if not seen[found]:
                    bins[width], seen[found] = found, 1
                    width += 1
            for i in range(width):
                seen[bins[i]] = 0
            if numeric:
                sort_codes(bins[:width])
        filled = _gather(
            histogram, totals, present, bins[:width], usual, unit, by_class, sizes
        )
        if filled < 2:
            continue

        if numeric:
            place, after, spread = _best_cut(
                by_class, sizes[:filled], class_count, total, min_side
            )
            if (information - after) / total / _NATS_A_BIT < TOLERANCE:
                continue
            cuts[column, 0], cuts[column, 1] = bins[place], bins[place + 1]
        else:
            large = 0
            for i in range(filled):
                large += sizes[i] > min_leaf - TOLERANCE
            if large < 2:
                continue
            after, spread = _multiway(by_class, sizes[:filled], class_count, total)
        gains[column] = (information - after) / total / _NATS_A_BIT
        if gains[column] > TOLERANCE:
            ratios[column] = (information - after) / spread
        if table.averaged[column]:
            gain_sum += gains[column]
            averaged_count += 1

    best, best_ratio = -1, 0.0
    if averaged_count:
        least_gain = gain_sum / averaged_count - _GAIN_SLACK
        for column in range(len(gains)):
            if ratios[column] > best_ratio + TOLERANCE and gains[column] >= least_gain:
                best, best_ratio = column, ratios[column]
    if best < 0 or not table.numeric[best]:
        return best, NOMINAL
    # The threshold is the largest training value that is not past the midpoint.
    values, cut = table.bin_values, cuts[best, 0]
    midpoint = values[cut] + (values[cuts[best, 1]] - values[cut]) // 2
    while values[cut + 1] <= midpoint:
        cut += 1
    return best, cut - table.bin_bounds[best]


@compiled_with_arrays
def _x_log_x(x: float) -> float:
    return x * math.log(x) if x > 0 else 0.0


@compiled_with_arrays
def _gather(
    histogram: Keys,
    totals: Keys,
    present: Ints,
    bins: Ints,
    usual: int,
    unit: float,
    by_class: Doubles,
    sizes: Doubles,
) -> int:
    """Keep the bins that have weight, fill in their counts, and return how many."""
    filled = 0
    for i in range(len(bins)):
        size = 0
        for k in range(len(present)):
            weight = histogram[present[k], bins[i]]
            if bins[i] == usual:
                weight = totals[present[k]]
                for j in range(filled):
                    weight -= histogram[present[k], bins[j]]
                for j in range(i + 1, len(bins)):
                    weight -= histogram[present[k], bins[j]]
            by_class[filled, k] = weight * unit
            size += weight
        if size:
            bins[filled], sizes[filled] = bins[i], size * unit
            filled += 1
    return filled


@compiled_with_arrays
def _multiway(
    by_class: Doubles, sizes: Doubles, class_count: int, total: float
) -> tuple[float, float]:
    """The information left after a branch for each value, and that of the split."""
    after, spread = 0.0, _x_log_x(total)
    for i in range(len(sizes)):
        whole = _x_log_x(sizes[i])
        spread -= whole
        after += whole
        for k in range(class_count):
            part = by_class[i, k]
            after -= whole if part == sizes[i] else _x_log_x(part)
    return after, spread


@compiled_with_arrays
def _best_cut(
    by_class: Doubles, sizes: Doubles, class_count: int, total: float, min_side: float
) -> tuple[int, float, float]:
    """The bin to cut after, the information left, and that of the split.

    What is left includes the cost of naming one cut among those that were tried,
    and is infinite if none was. The counts become running sums.
    """
    last = len(sizes) - 1
    for i in range(last):
        sizes[i + 1] += sizes[i]
        for k in range(class_count):
            by_class[i + 1, k] += by_class[i, k]
    best, least, spread, tried = 0, math.inf, 1.0, 0
    for i in range(last):
        if sizes[i] <= min_side or total - sizes[i] <= min_side:
            continue
        tried += 1
        after = sides = _x_log_x(sizes[i]) + _x_log_x(total - sizes[i])
        for k in range(class_count):
            left = by_class[i, k]
            after -= _x_log_x(left) + _x_log_x(by_class[last, k] - left)
        if after < least - TOLERANCE * total * _NATS_A_BIT:
            best, least, spread = i, after, sides
    if not tried:
        return best, least, spread
    return best, least + math.log(tried), _x_log_x(total) - spread
