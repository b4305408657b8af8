"""An LSTM that reads each sentence in both directions.

Arrays are (directions, tokens, ...), left to right first, and in the text's order.
A token's gates are four blocks: input, forget, output and the new content. All four go
through `tanh`, and the first three open by `(gate + 1) / 2`.
"""

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled_with_arrays
from spacy_ga_ensemble.core.rows import add_rows

DIRECTIONS, GATES = 2, 4
ONE, HALF = np.float32(1), np.float32(0.5)
_SATURATED = np.float32(4.97)  # where the approximation reaches 1


@compiled_with_arrays
def tanh(x: np.float32) -> np.float32:
    """Lambert's fraction, within 1e-4. Unlike a library call, it can be vectorised."""
    x = min(max(x, -_SATURATED), _SATURATED)
    square = x * x
    above = np.float32(17325) + square * (np.float32(378) + square)
    below = np.float32(62370) + square * (np.float32(3150) + square * np.float32(28))
    first = np.float32(135135)
    # `/` would check for zero.
    return np.divide(x * (first + square * above), first + square * below)


@compiled_with_arrays
def add_product(target: Floats, vectors: Floats, matrix: Floats) -> None:
    """`target += vectors @ matrix`. Unlike BLAS, it rounds alike in any batch."""
    rows = np.arange(len(matrix), dtype=np.int32)
    for token in range(len(target)):
        add_rows(target, token, matrix, rows, vectors[token], len(rows))


@compiled_with_arrays
def read_sentences(
    gates: Floats, recurrent: Floats, sentence_bounds: Ints
) -> tuple[Floats, Floats]:
    """The states and cells. `gates` come as the input's share, and are completed."""
    width = recurrent.shape[1]
    states = np.empty((DIRECTIONS, gates.shape[1], width), dtype=np.float32)
    cells = np.empty_like(states)
    units = np.arange(width, dtype=np.int32)
    kept = np.empty(width, dtype=np.float32)
    for direction in range(DIRECTIONS):
        own, weights = gates[direction], recurrent[direction]
        for sentence in range(len(sentence_bounds) - 1):
            first, stop, step = reading_order(sentence_bounds, sentence, direction)
            kept[:] = 0
            for token in range(first, stop, step):
                if token != first:
                    before = states[direction, token - step]
                    add_rows(own, token, weights, units, before, width)
                _advance(own[token], kept, states[direction, token])
                for unit in range(width):
                    cells[direction, token, unit] = kept[unit]
    return states, cells


@compiled_with_arrays
def reading_order(bounds: Ints, sentence: int, direction: int) -> tuple[int, int, int]:
    start, end = bounds[sentence], bounds[sentence + 1]
    return (end - 1, start - 1, -1) if direction else (start, end, 1)


@compiled_with_arrays
def blocks_of(gates: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    size = len(gates) // GATES
    return gates[:size], gates[size : 2 * size], gates[2 * size : -size], gates[-size:]


@compiled_with_arrays
def _advance(gates: Floats, cell: Floats, state: Floats) -> None:
    for i in range(len(gates)):
        gates[i] = tanh(gates[i])
    admit, keep, show, content = blocks_of(gates)
    for i in range(len(cell)):
        cell[i] = HALF * ((keep[i] + ONE) * cell[i] + (admit[i] + ONE) * content[i])
    for i in range(len(cell)):
        state[i] = HALF * (show[i] + ONE) * tanh(cell[i])
