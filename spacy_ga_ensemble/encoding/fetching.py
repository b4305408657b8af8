"""Making an encoder from a pretrained model. None of the model's code is run."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats
from spacy_ga_ensemble.core.errors import check_range
from spacy_ga_ensemble.encoding.architecture import Architecture
from spacy_ga_ensemble.encoding.checkpoint import WORDS, Checkpoint
from spacy_ga_ensemble.encoding.encoder import SMALLEST_WINDOW, Encoder
from spacy_ga_ensemble.encoding.extra import library
from spacy_ga_ensemble.encoding.graph import Affine, Layer, embedding_graph, layer_graph
from spacy_ga_ensemble.encoding.model_files import ModelFiles
from spacy_ga_ensemble.encoding.quantizing import quantized
from spacy_ga_ensemble.encoding.vocabulary import read_vocabulary

_LARGEST_WINDOW = 512  # attention's cost grows with the square of it


def fetch_encoder(
    name_or_path: str, layers: int, revision: str | None = None
) -> Encoder:
    """A model from a folder or the hub, cut to `layers` if it has more."""
    check_range("layers", layers, 0)
    for name in ("onnxruntime", "tokenizers", "onnx", "safetensors"):
        library(name)  # before a long download
    files = ModelFiles(str(name_or_path), revision)
    shape = Architecture.of(files)
    vocabulary = read_vocabulary(files)
    checkpoint = Checkpoint(files)
    positions = _positions(checkpoint, shape)
    if len(positions) < SMALLEST_WINDOW:
        raise files.unsuitable(f"it reads only {len(positions)} pieces at a time")
    embeddings, scales = quantized(checkpoint.read(WORDS, None, shape.width), 127)
    if vocabulary.size > len(embeddings):
        raise files.unsuitable(
            f"its tokenizer has {vocabulary.size} pieces, and its weights have "
            f"{len(embeddings)}"
        )
    norm = _affine(checkpoint, "embeddings.LayerNorm", shape.width)
    graphs = [embedding_graph(norm, shape.epsilon)]
    for number in range(min(int(layers), shape.layers)):
        layer = _layer(checkpoint, shape, number)
        graphs.append(layer_graph(layer, shape.heads, shape.activation, shape.epsilon))
    return Encoder(
        files.name,
        files.revision,
        vocabulary.tokenizer,
        vocabulary.marks,
        embeddings,
        scales,
        positions,
        tuple(graphs),
    )


def _positions(checkpoint: Checkpoint, shape: Architecture) -> Floats:
    """With the embedding of the first segment, where every piece lies."""

    def table(name: str) -> Floats:
        return checkpoint.read(
            f"embeddings.{name}_embeddings.weight", None, shape.width
        )

    positions = table("position")[shape.first_position :][:_LARGEST_WINDOW]
    if shape.kind == "distilbert":
        return positions
    return positions + table("token_type")[0]


def _affine(checkpoint: Checkpoint, name: str, outputs: int, *inputs: int) -> Affine:
    return Affine(
        checkpoint.read(f"{name}.weight", outputs, *inputs),
        checkpoint.read(f"{name}.bias", outputs),
    )


def _layer(checkpoint: Checkpoint, shape: Architecture, number: int) -> Layer:
    def part(name: str, *sizes: int) -> Affine:
        return _affine(checkpoint, f"encoder.layer.{number}.{name}", *sizes)

    width, inner = shape.width, shape.inner_width
    projections = [
        part(f"attention.self.{name}", width, width)
        for name in ("query", "key", "value")
    ]
    return Layer(
        Affine(*map(np.concatenate, zip(*projections, strict=True))),
        part("attention.output.dense", width, width),
        part("attention.output.LayerNorm", width),
        part("intermediate.dense", inner, width),
        part("output.dense", width, inner),
        part("output.LayerNorm", width),
    )
