"""An encoder's shape, and its layers as ONNX graphs with integer weights.

A graph takes `states`, (pieces, width), of windows laid end to end with no padding, and
`shapes`, (runs, 2): the count and the length of each run of equal windows.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Floats
from spacy_ga_ensemble.pretrained.model_files import (
    CONFIG,
    Affine,
    Checkpoint,
    ModelFiles,
    library,
)

# From `{x}` and its `{bias}` to `{y}`, by the names in config.json.
_TANH_GELU = "{y} = com.microsoft.FastGelu({x}, {bias})"
_SILU = "{y}_in = Add({x}, {bias})\n{y}_on = Sigmoid({y}_in)\n{y} = Mul({y}_in, {y}_on)"
_ACTIVATIONS = {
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
# Blocks for `_spread`. Larger ones cost more, and brought the states no closer.
_STATE_BLOCK, _INNER_BLOCK = 32, 16

_LIKE_ROBERTA = ("roberta", "xlm-roberta", "camembert")
_KINDS = ("bert", "distilbert", *_LIKE_ROBERTA)
_DISTILBERT_SETTINGS = {
    "hidden_size": "dim",
    "intermediate_size": "hidden_dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "hidden_act": "activation",
}


@dataclass(frozen=True)
class Architecture:
    """What a model's config.json says of its shape."""

    kind: str
    layers: int
    width: int
    inner_width: int
    heads: int
    activation: str
    epsilon: float
    first_position: int

    @classmethod
    def of(cls, files: ModelFiles) -> "Architecture":
        config = files.config
        kind = config.get("model_type")
        if kind is None and "num_hidden_layers" in config:
            kind = "bert"  # the oldest configs name no type
        if kind not in _KINDS:
            raise files.unsuitable(
                f"its type is {kind!r}, and the types that work are {', '.join(_KINDS)}"
            )
        if config.get("is_decoder"):
            raise files.unsuitable("it is a decoder")
        positions = config.get("position_embedding_type")
        if positions not in (None, "absolute"):
            raise files.unsuitable(f"its positions are {positions!r}, not absolute")

        def setting(name: str, default: Any, lowest: float | None = None) -> Any:
            if kind == "distilbert":
                name = _DISTILBERT_SETTINGS.get(name, name)
            value = config.get(name, default)
            wrong_type = type(value) is not type(default)
            if wrong_type or (lowest is not None and not lowest <= value < math.inf):
                raise files.unsuitable(f"its {CONFIG} has {name} = {value!r}")
            return value

        # The defaults are those of `transformers`.
        found = cls(
            kind,
            setting("num_hidden_layers", 6 if kind == "distilbert" else 12, 1),
            setting("hidden_size", 768, 1),
            setting("intermediate_size", 3072, 1),
            setting("num_attention_heads", 12, 1),
            setting("hidden_act", "gelu"),
            setting("layer_norm_eps", 1e-12, 0),
            setting("pad_token_id", 1, 0) + 1 if kind in _LIKE_ROBERTA else 0,
        )
        if found.activation not in _ACTIVATIONS:
            raise files.unsuitable(f"its activation {found.activation!r} is unknown")
        if found.width % found.heads:
            raise files.unsuitable(
                f"{found.heads} heads do not divide its width of {found.width}"
            )
        return found


def embedding_graph(checkpoint: Checkpoint, shape: Architecture) -> bytes:
    graph, norm = _Graph(shape), checkpoint.affine("embeddings.LayerNorm", shape.width)
    graph.norm("result", "states", norm)
    return graph.to_bytes()


def layer_graph(checkpoint: Checkpoint, shape: Architecture, number: int) -> bytes:
    graph, width, inner = _Graph(shape), shape.width, shape.inner_width

    def part(name: str, *sizes: int) -> Affine:
        return checkpoint.affine(f"encoder.layer.{number}.{name}", *sizes)

    names = ("query", "key", "value")
    stacked = [part(f"attention.self.{name}", width, width) for name in names]
    weight, bias = map(np.concatenate, zip(*stacked, strict=True))
    graph.product("projected", "states", weight, _STATE_BLOCK)
    graph.attention("mixed", "projected", bias)
    weight, bias = part("attention.output.dense", width, width)
    graph.product("update", "mixed", weight)
    norm = part("attention.output.LayerNorm", width)
    graph.add_and_norm("middle", "states", "update", bias, norm)
    weight, bias = part("intermediate.dense", inner, width)
    graph.product("inner", "middle", weight, _STATE_BLOCK)
    activation = _ACTIVATIONS[shape.activation]
    graph.add(activation.format(y="active", x="inner", bias=graph.constant(bias)))
    weight, bias = part("output.dense", width, inner)
    graph.product("outer", "active", weight, _INNER_BLOCK)
    graph.add_and_norm(
        "result", "middle", "outer", bias, part("output.LayerNorm", width)
    )
    return graph.to_bytes()


def session_of(graph: bytes) -> Any:
    """It has no threads of its own, so it survives a fork. Callers bring theirs."""
    runtime = library("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # The graphs are fused by hand, and the runtime's further fusions are slower.
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.enable_mem_pattern = False  # it would keep a plan for every batch's shape
    options.enable_cpu_mem_arena = False  # each layer would keep its own, of 25 MB
    options.log_severity_level = 4  # errors are raised, and need no printing too
    return runtime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class _Graph:
    """Nodes in ONNX's text syntax, and the constants that they name."""

    def __init__(self, shape: Architecture) -> None:
        self._shape = shape
        self._nodes: list[str] = []
        self.add = self._nodes.append
        self._constants: dict[str, NDArray[Any]] = {}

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
            hadamard = _spread(np.eye(block, dtype=np.float32), block)
            self.add(f"""
                {y}_blocks = Reshape({x}, {put([-1, block])})
                {y}_even = MatMul({y}_blocks, {put(hadamard)})
                {y}_spread = Reshape({y}_even, {put([-1, width])})
            """)
            x, weight = f"{y}_spread", _spread(weight, block) / np.float32(block)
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

    def attention(self, y: str, x: str, bias: Floats) -> None:
        """Only here do pieces meet, one run of windows at a time."""
        put, width, heads = self.constant, self._shape.width, self._shape.heads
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
        self, y: str, x: str, update: str, bias: Floats, norm: Affine
    ) -> None:
        # SkipLayerNormalization does the same in one node, four times more slowly.
        self.add(f"""
            {y}_update = Add({update}, {self.constant(bias)})
            {y}_sum = Add({y}_update, {x})
        """)
        self.norm(y, f"{y}_sum", norm)

    def norm(self, y: str, x: str, norm: Affine) -> None:
        weight, bias = map(self.constant, norm)
        operator = f"LayerNormalization<epsilon = {self._shape.epsilon:e}>"
        self.add(f"{y} = {operator}({x}, {weight}, {bias})")

    def to_bytes(self) -> bytes:
        onnx, width = library("onnx"), self._shape.width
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


def quantized(rows: Floats, largest: int) -> tuple[NDArray[np.int8], Floats]:
    """Integers within `largest` of zero, and the scales that restore them."""
    scales = np.maximum(rows.max(axis=1), -rows.min(axis=1)) / np.float32(largest)
    scales[scales < np.finfo(np.float32).tiny] = 1
    return np.rint(rows / scales[:, None]).astype(np.int8, order="C"), scales


def _spread(rows: Floats, block: int) -> Floats:
    """Each `block` of a row's values times a Hadamard matrix of that size.

    A few dimensions of a state are many times the others, and would leave those only
    a few integers. This shares them out, and the same on the weights undoes it, up to
    a factor of `block`. Sums and differences give the same bits on every machine,
    which a matrix product would not.
    """
    columns = np.ascontiguousarray(rows.T)  # so that each step runs over long stretches
    for step in range(block.bit_length() - 1):
        pairs = columns.reshape(-1, 2, len(rows) << step)
        left, right = pairs[:, 0], pairs[:, 1]
        columns = np.stack([left + right, left - right], axis=1)
    return columns.reshape(rows.shape[::-1]).T
