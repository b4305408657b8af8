"""An encoder's top layers in PyTorch, tuned by low-rank adaptation (Hu et al. 2021).

A matrix stays as it is, and two thin ones learn what to add to it. That spares a third
of the arithmetic, and nearly all of the optimiser's time and memory.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_features
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from spacy_ga_ensemble.core.arrays import Floats, Ints, owners_of
from spacy_ga_ensemble.pretrained.graph import Architecture, layer_graph
from spacy_ga_ensemble.pretrained.model_files import Affine, Checkpoint, ModelFiles
from spacy_ga_ensemble.taggers.gradients import dropout_mask

_RANK = 16
_DROPOUT = 0.1
_ROW_MULTIPLE = 16  # PyTorch compiles and keeps a kernel for each shape
_ACTIVATIONS = {
    "relu": functional.relu,
    "silu": functional.silu,
    "swish": functional.silu,
}


def tensor_of(values: NDArray[np.generic]) -> Tensor:
    """A copy, on the CUDA device if there is one."""
    return torch.tensor(values, device="cuda" if torch.cuda.is_available() else "cpu")


def parameter_of(values: Any) -> Tensor:
    return tensor_of(np.asarray(values, np.float32)).requires_grad_()


def array_of(tensor: Tensor) -> Floats:
    return tensor.numpy(force=True)


def _fastest_type() -> torch.dtype:
    """Where the processor lacks bfloat16, it is several times slower than float32."""
    if get_host_cpu_features().get("avx512bf16") and not torch.cuda.is_available():
        return torch.bfloat16
    return torch.float32


class _Linear(NamedTuple):
    frozen: Tensor
    bias: Tensor
    down: Tensor
    up: Tensor

    def __call__(self, states: Tensor) -> Tensor:
        x, bias, down, up = (each.to(self.frozen.dtype) for each in (states, *self[1:]))
        return functional.linear(x, self.frozen, bias).addmm(x @ down.T, up.T)


class AdaptedLayers(Checkpoint):
    """A checkpoint whose layers with these `numbers` can be run and trained."""

    def __init__(
        self, files: ModelFiles, numbers: range, random: np.random.Generator
    ) -> None:
        super().__init__(files)
        self._shape, self._numbers = Architecture.of(files), numbers
        width, inner, kind = self._shape.width, self._shape.inner_width, _fastest_type()
        matrices = {
            **{
                f"attention.self.{n}": (width, width) for n in ("query", "key", "value")
            },
            "attention.output.dense": (width, width),
            "intermediate.dense": (inner, width),
            "output.dense": (width, inner),
        }
        self._linears: dict[str, _Linear] = {}
        self._norms: dict[str, list[Tensor]] = {}
        for layer in (f"encoder.layer.{number}." for number in numbers):
            for name, (outputs, inputs) in matrices.items():
                weight, bias = super().affine(layer + name, outputs, inputs)
                down = random.normal(0, inputs**-0.5, (_RANK, inputs))
                learned = bias, down, np.zeros((outputs, _RANK))
                frozen = tensor_of(weight).to(kind)
                self._linears[layer + name] = _Linear(
                    frozen, *map(parameter_of, learned)
                )
            for name in ("attention.output.LayerNorm", "output.LayerNorm"):
                norm = super().affine(layer + name, width)
                self._norms[layer + name] = list(map(parameter_of, norm))

    @property
    def parameters(self) -> list[Tensor]:
        parts = [*(each[1:] for each in self._linears.values()), *self._norms.values()]
        return [parameter for part in parts for parameter in part]

    def run(
        self, states: Floats, bounds: Ints, random: np.random.Generator | None = None
    ) -> Tensor:
        """The top states of windows that lie end to end, with dropout if `random`."""
        shape, padding = self._shape, -len(states) % _ROW_MULTIPLE
        x = tensor_of(np.pad(states, ((0, padding), (0, 0))))
        windows = tensor_of(np.pad(owners_of(bounds), (0, padding), constant_values=-1))
        mask = windows[:, None] == windows
        activation = _ACTIVATIONS.get(shape.activation, functional.gelu)

        def added(name: str, x: Tensor, inner: Tensor) -> Tensor:
            update = self._linears[f"{name}.dense"](inner)
            if random is not None:
                update = update * tensor_of(dropout_mask(random, x.shape, _DROPOUT))
            weight, bias = self._norms[f"{name}.LayerNorm"]
            return functional.layer_norm(
                x + update, x.shape[1:], weight, bias, shape.epsilon
            )

        for layer in (f"encoder.layer.{number}" for number in self._numbers):
            query, key, value = (
                self._linears[f"{layer}.attention.self.{name}"](x)
                .float()
                .view(1, len(x), shape.heads, -1)
                .transpose(1, 2)
                for name in ("query", "key", "value")
            )
            mixed = functional.scaled_dot_product_attention(query, key, value, mask)
            x = added(
                f"{layer}.attention.output", x, mixed[0].transpose(0, 1).flatten(1)
            )
            inner = activation(self._linears[f"{layer}.intermediate.dense"](x))
            x = added(f"{layer}.output", x, inner)
        return x[: len(states)]

    def affine(self, name: str, outputs: int, *inputs: int) -> Affine:
        """With what it has learned added in."""
        if name in self._norms:
            weight, bias = map(array_of, self._norms[name])
            return weight, bias
        bias, down, up = map(array_of, self._linears[name][1:])
        return super().affine(name, outputs, *inputs)[0] + up @ down, bias

    def graphs(self) -> tuple[bytes, ...]:
        return tuple(layer_graph(self, self._shape, n) for n in self._numbers)
