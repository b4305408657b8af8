"""A tagger whose summed embeddings also take in each token's dense vectors."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple, Self

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Halves, Ints, Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, checked_array, require
from spacy_ga_ensemble.taggers.lstm import add_product
from spacy_ga_ensemble.taggers.summing import SummingTagger, sum_rows
from spacy_ga_ensemble.taggers.tagger import TAGGERS

_TOKENS_AT_ONCE = 512


class Projection(NamedTuple):
    """One input adds `(vector - mean) @ weights`."""

    origin: str
    mean: Floats
    weights: Floats


def centred(table: Halves, rows: Ints, mean: Floats) -> Floats:
    """These rows less the mean. NumPy reads float16 several times more slowly."""
    return sum_rows(np.asarray(table).view(np.uint16), -mean, rows.reshape(-1, 1))


@TAGGERS.register("projected")
class ProjectedTagger(SummingTagger):
    kind: ClassVar[str] = "projected"

    def __init__(self, inner: SummingTagger, inputs: Mapping[str, Projection]) -> None:
        super().__init__(inner.index, inner.weights, inner.bias, inner.lattice)
        self.inner = inner
        self.inputs = inputs

    def predict(self, values: Keys, sentence_bounds: Ints) -> Spans:
        raise TypeError("It needs a batch with its inputs.")

    def predict_from_batch(self, sums: Floats, first: int, batch: Batch) -> Spans:
        own = sums[:, first : first + len(self.bias)].copy()
        for name, (origin, mean, weights) in self.inputs.items():
            dense = batch.dense[name]
            if (dense.origin, dense.table.shape[1]) != (origin, len(mean)):
                raise EnsembleError(
                    f"A member was trained on another {name!r} than this pipeline now "
                    "has. Restore the files of one training, or train again."
                )
            for start in range(0, len(own), _TOKENS_AT_ONCE):
                at = slice(start, start + _TOKENS_AT_ONCE)
                add_product(
                    own[at], centred(dense.table, dense.rows[at], mean), weights
                )
        return self.inner.predict_from_batch(own, 0, batch)

    def to_state(self) -> State:
        return {
            "kind": self.inner.kind,
            "inner": self.inner.to_state(),
            "inputs": {name: each._asdict() for name, each in self.inputs.items()},
        }

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        require(state["kind"] in ("neural", "recurrent"), "it has no hidden layer")
        inner = TAGGERS.get(state["kind"]).from_state(state["inner"], column_count)
        assert isinstance(inner, SummingTagger)
        inputs = {}
        for name, each in state["inputs"].items():
            mean = checked_array(each, "mean", np.float32, (None,))
            shape = len(mean), len(inner.bias)
            weights = checked_array(each, "weights", np.float32, shape)
            inputs[name] = Projection(each["origin"], mean, weights)
        return cls(inner, inputs)
