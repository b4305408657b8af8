"""Backpropagation through `taggers.lstm.read_sentences`."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled_with_arrays
from spacy_ga_ensemble.core.rows import add_rows
from spacy_ga_ensemble.taggers.lstm import (
    DIRECTIONS,
    HALF,
    ONE,
    blocks_of,
    reading_order,
    tanh,
)


def lstm_gradients(
    gates: Floats,
    recurrent: Floats,
    sentence_bounds: Ints,
    states: Floats,
    cells: Floats,
    state_gradient: Floats,
) -> tuple[Floats, Floats]:
    """Those of the gates' inputs and of `recurrent`. Overwrites `state_gradient`."""
    transposed = np.ascontiguousarray(recurrent.swapaxes(1, 2))
    gradient = _backwards(gates, transposed, sentence_bounds, cells, state_gradient)
    earlier = np.stack([np.roll(states[0], 1, axis=0), np.roll(states[1], -1, axis=0)])
    earlier[0, sentence_bounds[:-1]] = earlier[1, sentence_bounds[1:] - 1] = 0
    return gradient, earlier.swapaxes(1, 2) @ gradient


@compiled_with_arrays
def _backwards(
    gates: Floats, transposed: Floats, bounds: Ints, cells: Floats, of_states: Floats
) -> Floats:
    gradient = np.empty_like(gates)
    rows = np.arange(gates.shape[2], dtype=np.int32)
    no_cell, of_cell = np.zeros((2, cells.shape[2]), dtype=np.float32)
    for direction in range(DIRECTIONS):
        own, weights = of_states[direction], transposed[direction]
        for sentence in range(len(bounds) - 1):
            first, stop, step = reading_order(bounds, sentence, direction)
            of_cell[:] = 0
            for token in range(stop - step, first - step, -step):
                of_gates = gradient[direction, token]
                before = no_cell if token == first else cells[direction, token - step]
                now = gates[direction, token], cells[direction, token]
                _step_back(*now, before, own[token], of_cell, of_gates)
                if token != first:
                    add_rows(own, token - step, weights, rows, of_gates, len(rows))
    return gradient


@compiled_with_arrays
def _step_back(
    gates: Floats,
    cell: Floats,
    earlier_cell: Floats,
    of_state: Floats,
    of_cell: Floats,
    of_gates: Floats,
) -> None:
    """Writes `of_gates`, and turns `of_cell` into the earlier cell's gradient."""
    admit, keep, show, content = blocks_of(gates)
    of_admit, of_keep, of_show, of_content = blocks_of(of_gates)
    # Loops that write few arrays are the ones that get vectorised.
    for i in range(len(cell)):
        shown = tanh(cell[i])
        of_show[i] = of_state[i] * shown
        of_cell[i] += of_state[i] * HALF * (show[i] + ONE) * (ONE - shown * shown)
    for i in range(len(cell)):
        of_admit[i] = of_cell[i] * content[i]
    for i in range(len(cell)):
        of_content[i] = of_cell[i] * (admit[i] + ONE)
    for i in range(len(cell)):
        of_keep[i] = of_cell[i] * earlier_cell[i]
        of_cell[i] *= HALF * (keep[i] + ONE)
    for i in range(len(gates)):
        of_gates[i] *= HALF * (ONE - gates[i] * gates[i])
