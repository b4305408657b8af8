"""The recurrent tagger's network in training: dropout and gradients."""

from collections.abc import Callable

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints
from spacy_ga_ensemble.learners.adam import Adam, dropout_mask
from spacy_ga_ensemble.learners.lstm_gradient import lstm_gradients
from spacy_ga_ensemble.taggers.lstm import DIRECTIONS, read_sentences
from spacy_ga_ensemble.taggers.recurrent import Network, network_shapes

# From the scores' gradient to those of the embeddings and of the network.
Backprop = Callable[[Floats], tuple[Floats, Network]]

_RATE = 0.004


class NetworkTrainer:
    def __init__(
        self, width: int, tags: int, random: np.random.Generator, dropout: float
    ) -> None:
        self._random = random
        self._dropout = dropout
        shapes = network_shapes(width, tags)
        self.network = Network(*(np.zeros(shape, np.float32) for shape in shapes))
        for weights in (
            self.network.input,
            self.network.recurrent,
            self.network.output,
        ):
            weights[:] = random.normal(0, 0.5 * width**-0.5, weights.shape)
        self.network.gate_bias[..., width : 2 * width] = 0.5  # at first, remember
        self.optimizer = Adam(self.network, _RATE)

    def forward(self, embedded: Floats, bounds: Ints) -> tuple[Floats, Backprop]:
        """The (tokens, tags) scores of these sentences, with some units dropped."""
        network = self.network
        input_mask = dropout_mask(self._random, embedded.shape, self._dropout)
        inputs = embedded * input_mask
        gates = inputs @ network.input
        gates += network.gate_bias
        states, cells = read_sentences(gates, network.recurrent, bounds)
        units = np.concatenate([states, inputs[None]])
        unit_mask = dropout_mask(self._random, units.shape, self._dropout)
        units *= unit_mask

        def backprop(of_scores: Floats) -> tuple[Floats, Network]:
            of_units = of_scores @ network.output.swapaxes(1, 2) * unit_mask
            of_gates, of_recurrent = lstm_gradients(
                gates, network.recurrent, bounds, states, cells, of_units[:DIRECTIONS]
            )
            of_inputs = (of_gates @ network.input.swapaxes(1, 2)).sum(axis=0)
            return (of_inputs + of_units[DIRECTIONS]) * input_mask, Network(
                input=inputs.T @ of_gates,
                recurrent=of_recurrent,
                gate_bias=of_gates.sum(axis=1, keepdims=True),
                output=units.swapaxes(1, 2) @ of_scores,
                tag_bias=of_scores.sum(axis=0),
            )

        return (units @ network.output).sum(axis=0) + network.tag_bias, backprop
