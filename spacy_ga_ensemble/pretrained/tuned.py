"""The member that tunes an encoder's top layers: its job and its tagger.

The tuned layers read words, not pieces: they go on from the states that frozen heads
read too. So the lower layers run once, and bring the document's context with them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from typing import Any, Self

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, Keys, bounds_of
from spacy_ga_ensemble.core.batch import Batch, Dense
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.storage import State, checked_array, require
from spacy_ga_ensemble.pretrained.graph import session_of
from spacy_ga_ensemble.pretrained.model_files import ModelFiles
from spacy_ga_ensemble.pretrained.word_pieces import Window, batched, windows_of
from spacy_ga_ensemble.taggers.networks import ProjectedTagger
from spacy_ga_ensemble.taggers.settings import TunedCrfSettings

WINDOW_WORDS = 128  # a longer sentence is read in parts
_BATCH_WORDS = 256


def require_torch() -> None:
    if find_spec("torch") is None:
        raise EnsembleError(
            'Tuning an encoder needs PyTorch: pip install "spacy_ga_ensemble[tune]"'
        )


@dataclass(frozen=True)
class Journal:
    """How a long fit shows its progress, and outlives a kill."""

    kept: bytes = b""  # what an earlier try last gave to `keep`
    keep: Callable[[bytes], None] = lambda state: None
    report: Callable[[float], None] = lambda share: None


@dataclass(frozen=True)
class TuningJob:
    """To tune the layers with these `numbers`, under a CRF over one hidden layer."""

    settings: TunedCrfSettings
    inputs: tuple[str]  # the layer below them
    numbers: range
    # Not in the cache's key, since the input's origin stands for the whole encoder.
    files: ModelFiles = field(repr=False)
    marks: Floats = field(repr=False, compare=False)  # as `Encoder.mark_states` gives
    journal: Journal | None = field(default=None, repr=False)


def between_marks(words: Floats, bounds: Ints, marks: Floats) -> tuple[Floats, Keys]:
    """Windows with a start and an end each, as layers expect, and the words' rows."""
    sizes = np.diff(bounds)
    before = 2 * np.arange(len(sizes))
    rows = np.arange(len(words)) + np.repeat(before + 1, sizes)
    states = np.empty((len(words) + 2 * len(sizes), words.shape[1]), np.float32)
    states[rows] = words
    states[bounds[:-1] + before], states[bounds[1:] + before + 1] = marks
    return states, rows


@dataclass(frozen=True, eq=False)
class TunedTagger(ProjectedTagger, kind="tuned"):
    """Its one input goes through `graphs` before it is projected."""

    marks: Floats  # (2, width)
    graphs: tuple[bytes, ...]

    @classmethod
    def over(
        cls, head: ProjectedTagger, marks: Floats, graphs: Sequence[bytes]
    ) -> Self:
        return cls(**vars(head), marks=marks, graphs=tuple(graphs))

    @cached_property
    def _sessions(self) -> list[Any]:
        return list(map(session_of, self.graphs))

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if name != "_sessions"}

    def scores(self, sums: Floats, first: int, batch: Batch) -> Floats:
        ((name, projection),) = self.inputs.items()
        lower = batch.dense[name]
        if lower.origin == projection.origin:  # or else the head says what is wrong
            words = np.arange(len(sums) + 1, dtype=np.int32)
            tuned = np.empty((len(sums), self.marks.shape[1]), dtype=np.float16)
            windows = windows_of(batch.text.sentence_bounds, words, WINDOW_WORDS)
            for some in batched(sorted(windows), lambda w: w.pieces, _BATCH_WORDS):
                self._run(lower, some, tuned)
            batch = Batch(batch.text, {name: Dense(tuned, words[:-1], lower.origin)})
        return super().scores(sums, first, batch)

    def _run(self, lower: Dense, windows: Sequence[Window], tuned: Any) -> None:
        """Fill in the tuned states of these windows, which are in order of length."""
        sizes = [window.pieces for window in windows]
        tokens = np.concatenate([np.arange(w.start, w.end) for w in windows])
        bounds = bounds_of(sizes)
        states, rows = between_marks(lower.vectors(tokens), bounds, self.marks)
        shapes = np.array([(sizes.count(n), n + 2) for n in dict.fromkeys(sizes)], "i8")
        for session in self._sessions:
            (states,) = session.run(None, {"states": states, "shapes": shapes})
        for (_, start, first, last, _), row in zip(
            windows, rows[bounds[:-1]], strict=True
        ):
            tuned[first:last] = states[row + first - start : row + last - start]

    def to_state(self) -> State:
        graphs = [np.frombuffer(graph, dtype=np.uint8) for graph in self.graphs]
        return super().to_state() | {"marks": self.marks, "graphs": graphs}

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        head = ProjectedTagger.from_state(state, column_count)
        (projection,) = head.inputs.values()
        marks = checked_array(state, "marks", np.float32, (2, len(projection.mean)))
        require(state["graphs"], "it has no tuned layers")
        return cls.over(head, marks, [graph.tobytes() for graph in state["graphs"]])
