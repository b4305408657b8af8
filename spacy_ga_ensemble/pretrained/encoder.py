"""A pretrained encoder, cut and quantized, that gives each word a state.

It reads a *passage* at a time: one or more whole sentences of a document. A passage is
one window, unless it is a sentence too long for that.
"""

import io
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields, replace
from functools import partial
from os import PathLike
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Floats, Halves, bounds_of, owners_of
from spacy_ga_ensemble.core.errors import EnsembleError, InputError, check_range
from spacy_ga_ensemble.core.files import hidden_if_local
from spacy_ga_ensemble.core.storage import (
    State,
    StoredFormat,
    checked_array,
    digest_of,
    require,
)
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.pretrained.graph import (
    Architecture,
    embedding_graph,
    layer_graph,
    quantized,
    session_of,
)
from spacy_ga_ensemble.pretrained.model_files import (
    WORDS,
    Checkpoint,
    ModelFiles,
    library,
)
from spacy_ga_ensemble.pretrained.word_pieces import (
    Pieces,
    Splitter,
    Window,
    batched,
    passages_of,
    read_vocabulary,
    windows_of,
)

Made = TypeVar("Made")

_FORMAT = StoredFormat("encoder", 1)
_MOST_PIECES = 64  # of one word: the rest of a long address says nothing new
_SMALLEST_WINDOW = 8
_LARGEST_HALF = float(np.finfo(np.float16).max)
# Enough rows for matrix products at full speed, and few enough to stay in the cache.
_BATCH_PIECES = 256
_LARGEST_WINDOW = 512  # attention's cost grows with the square of it
# In words. A passage's states are held at once, and a book may have no full stop.
_LONGEST_PASSAGE = 4096


@dataclass(frozen=True, eq=False, repr=False)
class Encoder:
    """Safe in threads, and under fork and spawn."""

    source: str
    revision: str | None
    tokenizer: bytes  # a tokenizer.json
    marks: tuple[int, int, int]  # the pieces for a start, an end and an unknown word
    embeddings: NDArray[np.int8]  # (pieces, width)
    scales: Floats  # (pieces,), of the embeddings
    positions: Floats  # (window, width)
    graphs: tuple[bytes, ...]  # one for each layer from 0, so a run can stop at any
    _made: dict[object, Any] = field(default_factory=dict, init=False)

    @property
    def layers(self) -> int:
        return len(self.graphs) - 1

    @property
    def width(self) -> int:
        return self.embeddings.shape[1]

    @property
    def fingerprint(self) -> str:
        """Equal for encoders that give the same states, wherever they came from."""
        return self._once("fingerprint", lambda: digest_of(self._model()))

    def __repr__(self) -> str:
        return f"<Encoder {self.source}, {self.layers} layers of {self.width}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, tuple(getattr(self, f.name) for f in fields(self) if f.init)

    def to_bytes(self) -> bytes:
        self.write(buffer := io.BytesIO())
        return buffer.getvalue()

    def write(self, file: BinaryIO) -> None:
        origin = {"source": hidden_if_local(self.source), "revision": self.revision}
        _FORMAT.write(origin | self._model(), file)

    @classmethod
    def from_bytes(cls, data: bytes, source_name: str | PathLike[str]) -> "Encoder":
        library("onnxruntime")
        library("tokenizers")
        encoder = _FORMAT.load(data, source_name, _restored)
        encoder._made["file"] = source_name
        return encoder

    def check_layers(self, layers: Sequence[int]) -> None:
        for layer in layers:
            if layer not in range(self.layers + 1):
                raise EnsembleError(
                    f"The encoder {self.source} has the layers 0 to {self.layers}, "
                    f"and no layer {layer!r}."
                )

    def in_passages(self, text: Text, context: int) -> Text:
        """The text with passages of up to `context` pieces as its sentences."""
        if not context or not len(text):
            return text
        counts = np.diff(self._split(text.words.distinct).bounds)
        pieces, sentences = bounds_of(counts[text.words.ids]), text.sentence_bounds
        most = min(context, len(self.positions) - 2)
        firsts = passages_of(pieces[sentences], pieces[text.document_bounds], most)
        bounds = sentences[[*firsts, -1]]
        offsets = np.arange(len(text)) - bounds[owners_of(bounds)]
        starts = np.flatnonzero(np.append(offsets % _LONGEST_PASSAGE == 0, True))
        return replace(text, sentence_bounds=starts.astype(np.int32))

    def encode(
        self,
        passages: Sequence[Sequence[str]],
        layers: Sequence[int],
        threads: int = 1,
    ) -> dict[int, Halves]:
        """For each layer, (words, width): the mean of each word's pieces.

        Layer 0 is the embeddings. A passage's states depend on that passage alone.
        """
        self.check_layers(layers)
        check_range("threads", threads, 1)
        words = [word for passage in passages for word in passage]
        shape = len(words), self.width
        states = {layer: np.empty(shape, dtype=np.float16) for layer in layers}
        if not words or not states:
            return states
        _, sessions = self._started(int(max(states)))
        pieces, capacity = self._split(words), len(self.positions) - 2
        bounds = bounds_of([len(passage) for passage in passages])
        # In order of length, since windows of one length share a step of attention.
        windows = sorted(windows_of(bounds, pieces.bounds, capacity), reverse=True)
        batches = batched(windows, lambda window: window.pieces, _BATCH_PIECES)
        run = partial(self._run, sessions, pieces, states)
        if threads == 1:
            list(map(run, batches))
        else:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(run, batches))
        return states

    def mark_states(self, layer: int) -> Floats:
        """(2, width): of a window's start and end, which vary little with its words."""
        ids = [self.marks[0], self._split(["."]).ids[0], self.marks[1]]
        hidden = self.embeddings[ids] * self.scales[ids, None] + self.positions[:3]
        inputs = {"shapes": np.array([[1, 3]], dtype=np.int64)}
        for session in self._started(layer)[1]:
            (hidden,) = session.run(None, inputs | {"states": hidden})
        return hidden[[0, 2]]

    def _split(self, words: Sequence[str]) -> Pieces:
        most = min(_MOST_PIECES, (len(self.positions) - 2) // 2)
        return self._started(-1)[0].split(words, self.marks[2], most)

    def _started(self, last_layer: int) -> tuple[Splitter, list[Any]]:
        try:
            return self._once("splitter", partial(Splitter, self.tokenizer)), [
                self._once(layer, partial(session_of, graph))
                for layer, graph in enumerate(self.graphs[: last_layer + 1])
            ]
        except (EnsembleError, MemoryError):
            raise
        except Exception as error:  # neither library has a base class for its errors
            raise InputError(
                "this encoder is damaged, or needs a newer onnxruntime or tokenizers "
                f"({error}).",
                self._made.get("file", self.source),
            ) from error

    def _run(
        self,
        sessions: Sequence[Any],
        pieces: Pieces,
        states: dict[int, Halves],
        batch: Sequence[Window],
    ) -> None:
        """Fill in the states of the batch's words. Its windows lie end to end."""
        ids: list[int] = []
        positions: list[int] = []
        words: list[int] = []
        starts = []
        row = 0
        for size, start, first, last, end in batch:
            offset = pieces.bounds[start]
            inner = pieces.ids[offset : pieces.bounds[end]]
            ids += [self.marks[0], *inner.tolist(), self.marks[1]]
            positions += range(size + 2)
            words += range(first, last)
            starts.append(pieces.bounds[first:last] + (row + 1 - offset))
            row += size + 2
        wanted = np.array(words)
        counts = pieces.bounds[wanted + 1] - pieces.bounds[wanted]
        sizes = [window.pieces + 2 for window in batch]
        shapes = [(sizes.count(size), size) for size in dict.fromkeys(sizes)]
        hidden = self.embeddings[ids] * self.scales[ids, None]
        hidden += self.positions[positions]
        inputs = {"shapes": np.array(shapes, dtype=np.int64)}
        for layer, session in enumerate(sessions):
            (hidden,) = session.run(None, inputs | {"states": hidden})
            if layer in states:
                means = _means(hidden, np.concatenate(starts), counts)
                states[layer][wanted] = means.clip(-_LARGEST_HALF, _LARGEST_HALF)

    def _once(self, name: object, make: Callable[[], Made]) -> Made:
        # Two threads may both make it. A lock could be held for ever after a fork.
        if name not in self._made:
            self._made.setdefault(name, make())
        return self._made[name]

    def _model(self) -> State:
        return {
            "tokenizer": np.frombuffer(self.tokenizer, dtype=np.uint8),
            "marks": self.marks,
            "embeddings": self.embeddings,
            "scales": self.scales,
            "positions": self.positions,
            "graphs": [np.frombuffer(graph, dtype=np.uint8) for graph in self.graphs],
        }


def fetch_encoder(
    name_or_path: str, layers: int, revision: str | None = None
) -> Encoder:
    """A model from a folder or the hub, cut to `layers` if it has more.

    None of the model's code is run.
    """
    check_range("layers", layers, 0)
    for name in ("onnxruntime", "tokenizers", "onnx", "safetensors"):
        library(name)  # before a long download
    files = ModelFiles(str(name_or_path), revision)
    shape = Architecture.of(files)
    tokenizer, marks, size = read_vocabulary(files)
    checkpoint = Checkpoint(files)
    positions = _positions(checkpoint, shape)
    if len(positions) < _SMALLEST_WINDOW:
        raise files.unsuitable(f"it reads only {len(positions)} pieces at a time")
    blocks = (quantized(b, 127) for b in checkpoint.blocks(WORDS, None, shape.width))
    embeddings, scales = map(np.concatenate, zip(*blocks, strict=True))
    if size > len(embeddings):
        raise files.unsuitable(
            f"its tokenizer has {size} pieces, and its weights have {len(embeddings)}"
        )
    numbers = range(min(int(layers), shape.layers))
    graphs = [layer_graph(checkpoint, shape, number) for number in numbers]
    model = embeddings, scales, positions, (embedding_graph(checkpoint, shape), *graphs)
    return Encoder(files.name, files.revision, tokenizer, marks, *model)


def _means(rows: Floats, starts: NDArray[Any], counts: NDArray[Any]) -> Floats:
    """Several times faster than `np.add.reduceat`, as most words are one piece."""
    sums = rows[starts]
    for step in range(1, counts.max()):
        longer = np.flatnonzero(counts > step)
        sums[longer] += rows[starts[longer] + step]
    sums /= counts[:, None].astype(np.float32)
    return sums


def _restored(state: State) -> Encoder:
    embeddings = checked_array(state, "embeddings", np.int8, (None, None))
    count, width = embeddings.shape
    positions = checked_array(state, "positions", np.float32, (None, width))
    require(len(positions) >= _SMALLEST_WINDOW, "the window is too small")
    start, end, unknown = state["marks"]
    require(all(mark in range(count) for mark in state["marks"]), "a mark is no piece")
    require(len(state["graphs"]) > 0, "it has no layers")
    return Encoder(
        state["source"],
        state["revision"],
        checked_array(state, "tokenizer", np.uint8, (None,)).tobytes(),
        (start, end, unknown),
        embeddings,
        checked_array(state, "scales", np.float32, (count,)),
        positions,
        tuple(graph.tobytes() for graph in state["graphs"]),
    )


def _positions(checkpoint: Checkpoint, shape: Architecture) -> Floats:
    """With the embedding of the first segment, where every piece lies."""
    table, size = "embeddings.{}_embeddings.weight", (None, shape.width)
    positions = checkpoint.read(table.format("position"), *size)
    positions = positions[shape.first_position :][:_LARGEST_WINDOW]
    if shape.kind == "distilbert":
        return positions
    return positions + checkpoint.read(table.format("token_type"), *size)[0]
