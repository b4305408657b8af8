"""An encoder's layers as ONNX graphs with integer weights.

A graph takes `states`, (pieces, width), of windows laid end to end with no padding,
and `shapes`, (runs, 2): the count and the length of each run of equal windows.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Floats
from spacy_ga_ensemble.encoding.extra import library
from spacy_ga_ensemble.encoding.quantizing import quantized, spread

# From `{x}` and its `{bias}` to `{y}`, by the names in config.json.
_TANH_GELU = "{y} = com.microsoft.FastGelu({x}, {bias})"
_SILU = "{y}_in = Add({x}, {bias})\n{y}_on = Sigmoid({y}_in)\n{y} = Mul({y}_in, {y}_on)"
ACTIVATIONS = {
    "gelu": _TANH_GELU,  # faster than the exact one, and far closer than int8
    "gelu_new": _TANH_GELU,
    "gelu_fast": _TANH_GELU,
    "gelu_pytorch_tanh": _TANH_GELU,
    "relu": "{y}_in = Add({x}, {bias})\n{y} = Relu({y}_in)",
    "silu": _SILU,
    "swish": _SILU,
}
# AVX2 adds two products of a byte and a weight in 16 bits: 2 * 255 * 64 just fits.
_LARGEST_WEIGHT = 64
# Blocks for `spread`. Larger ones cost more, and brought the states no closer.
_STATE_BLOCK, _INNER_BLOCK = 32, 16


class Affine(NamedTuple):
    weight: Floats  # (outputs, inputs), or (width,) for a layer norm
    bias: Floats


class Layer(NamedTuple):
    attention_in: Affine  # queries, keys and values, stacked
    attention_out: Affine
    attention_norm: Affine
    inner: Affine
    outer: Affine
    norm: Affine


def embedding_graph(norm: Affine, epsilon: float) -> bytes:
    graph = _Graph()
    graph.norm("result", "states", norm, epsilon)
    return graph.to_bytes(len(norm.weight))


def layer_graph(layer: Layer, heads: int, activation: str, epsilon: float) -> bytes:
    width = len(layer.norm.weight)
    graph = _Graph()
    graph.product("projected", "states", layer.attention_in.weight, _STATE_BLOCK)
    graph.attention("mixed", "projected", layer.attention_in.bias, heads)
    graph.product("update", "mixed", layer.attention_out.weight)
    bias = layer.attention_out.bias
    graph.add_and_norm(
        "middle", "states", "update", bias, layer.attention_norm, epsilon
    )
    graph.product("inner", "middle", layer.inner.weight, _STATE_BLOCK)
    inner_bias = graph.constant(layer.inner.bias)
    graph.add(ACTIVATIONS[activation].format(y="active", x="inner", bias=inner_bias))
    graph.product("outer", "active", layer.outer.weight, _INNER_BLOCK)
    bias = layer.outer.bias
    graph.add_and_norm("result", "middle", "outer", bias, layer.norm, epsilon)
    return graph.to_bytes(width)


class _Graph:
    """Nodes in ONNX's text syntax, and the constants that they name."""

    def __init__(self) -> None:
        self._nodes: list[str] = []
        self._constants: dict[str, NDArray[Any]] = {}

    def add(self, nodes: str) -> None:
        self._nodes.append(nodes)

    def constant(self, value: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants[name] = np.asarray(
            value, np.int64 if isinstance(value, list) else None
        )
        return name

    def product(self, y: str, x: str, weight: Floats, block: int = 1) -> None:
        """Each piece has a scale of its own, so the others in its batch change nothing.

        ONNX Runtime's own dynamic quantization has one scale for the whole batch.
        """
        put, width = self.constant, weight.shape[1]
        block = math.gcd(block, width)
        if block > 1:
            hadamard = spread(np.eye(block, dtype=np.float32), block)
            self.add(f"""
                {y}_blocks = Reshape({x}, {put([-1, block])})
                {y}_even = MatMul({y}_blocks, {put(hadamard)})
                {y}_spread = Reshape({y}_even, {put([-1, width])})
            """)
            x, weight = f"{y}_spread", spread(weight, block) / np.float32(block)
        integers, scales = quantized(weight, _LARGEST_WEIGHT)
        zero = put(np.uint8(128))
        self.add(f"""
            {y}_high = ReduceMax<axes = [1], keepdims = 0>({x})
            {y}_low = ReduceMin<axes = [1], keepdims = 0>({x})
            {y}_depth = Neg({y}_low)
            {y}_peak = Max({y}_high, {y}_depth, {put(np.float32(1e-20))})
            {y}_steps = Div({y}_peak, {put(np.float32(127))})
            {y}_count = Shape({y}_steps)
            {y}_zeros = Expand({zero}, {y}_count)
            {y}_bytes = QuantizeLinear<axis = 0>({x}, {y}_steps, {y}_zeros)
            {y}_sums = com.microsoft.MatMulIntegerToFloat(
                {y}_bytes, {put(integers.T)}, {put(np.float32(1))}, {put(scales)},
                {zero}
            )
            {y}_column = Unsqueeze({y}_steps, {put([1])})
            {y} = Mul({y}_sums, {y}_column)
        """)

    def attention(self, y: str, x: str, bias: Floats, heads: int) -> None:
        """Only here do pieces meet, one run of windows at a time."""
        put, width = self.constant, len(bias) // 3
        self.add(f"""
            sizes = ReduceProd<axes = [1], keepdims = 0>(shapes)
            runs = SplitToSequence({x}, sizes)
            run_shapes = SplitToSequence<keepdims = 0>(shapes)
            attended = SequenceMap(runs, run_shapes) <body = attend (
                float[n, {3 * width}] run, int64[2] shape
            ) => (float[n, {width}] flat) {{
                full_shape = Concat<axis = 0>(shape, {put([3 * width])})
                windows = Reshape(run, full_shape)
                queries, keys, values = Split<axis = 2>(windows)
                heads = com.microsoft.MultiHeadAttention<num_heads = {heads}>(
                    queries, keys, values, {put(bias)}
                )
                flat = Reshape(heads, {put([-1, width])})
            }}>
            {y} = ConcatFromSequence<axis = 0>(attended)
        """)

    def add_and_norm(
        self, y: str, x: str, update: str, bias: Floats, norm: Affine, epsilon: float
    ) -> None:
        # SkipLayerNormalization does the same in one node, four times more slowly.
        self.add(f"""
            {y}_update = Add({update}, {self.constant(bias)})
            {y}_sum = Add({y}_update, {x})
        """)
        self.norm(y, f"{y}_sum", norm, epsilon)

    def norm(self, y: str, x: str, norm: Affine, epsilon: float) -> None:
        weight, bias = map(self.constant, norm)
        self.add(
            f"{y} = LayerNormalization<epsilon = {epsilon:e}>({x}, {weight}, {bias})"
        )

    def to_bytes(self, width: int) -> bytes:
        onnx = library("onnx")
        # Fixed versions keep the bytes the same in every release of onnx.
        model = library("onnx.parser").parse_model(f"""
            <ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>
            layer (float[pieces, {width}] states, int64[count, 2] shapes)
                => (float[pieces, {width}] result) {{ {" ".join(self._nodes)} }}
        """)
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(value, name)
            for name, value in self._constants.items()
        )
        return model.SerializeToString(deterministic=True)
