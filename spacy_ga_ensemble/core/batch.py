"""What members work on: a text, and everything that has been computed from it."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Halves, Ints, Keys, Mask
from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import Text

Tokens = Mask | Ints | Keys | slice

Value = TypeVar("Value")

# A token's fields take several hundred bytes, so a corpus is read a piece at a time.
PIECE_TOKENS = 30_000


@dataclass(frozen=True, eq=False)
class Dense:
    """A vector for each token, such as a word vector or an encoder's state.

    Tokens point into a table, so a fold or a piece of a text copies no vector.
    """

    table: Halves  # (rows, width), which may be mapped from a file: use `read`
    rows: Ints  # (tokens,)
    origin: str = ""  # equal for vectors that mean the same: one encoder's layer
    alone: Ints | None = None  # for training: `rows` of each sentence without context

    @classmethod
    def concatenate(cls, parts: Sequence["Dense"]) -> "Dense":
        if len({_file_of(part.table) or id(part.table) for part in parts}) > 1:
            table = np.concatenate([part.read(part.rows) for part in parts])
            return cls(table, np.arange(len(table), dtype=np.int32), parts[0].origin)
        return cls(
            max((part.table for part in parts), key=len),  # a file only grows
            np.concatenate([part.rows for part in parts]),
            parts[0].origin,
            np.concatenate([p.rows if p.alone is None else p.alone for p in parts]),
        )

    def take(self, tokens: Tokens) -> "Dense":
        alone = None if self.alone is None else self.alone[tokens]
        return replace(self, rows=self.rows[tokens], alone=alone)

    def vectors(self, tokens: Tokens = slice(None)) -> Floats:
        """(tokens, width)"""
        return self.read(self.rows[tokens]).astype(np.float32)

    def read(self, rows: Ints | Keys) -> Halves:
        """These rows. Pages that were read through a map would stay in memory."""
        if (path := _file_of(self.table)) is None:
            return np.asarray(self.table)[rows]
        found = np.empty((len(rows), self.table.shape[1]), dtype=np.float16)
        runs = np.flatnonzero(np.diff(rows, prepend=-2, append=-2) != 1).tolist()
        with path.open("rb", buffering=0) as file:
            for start, end in pairwise(runs):
                file.seek(int(rows[start]) * found.strides[0])
                if file.readinto(run := found[start:end].data) != run.nbytes:
                    raise InputError("this file was cut short while in use.", path)
        return found


def _file_of(table: Halves) -> Path | None:
    """None too for a mapped table that was sent to another machine, as a copy."""
    name = getattr(table, "filename", None)
    return Path(name) if name else None


class Batch:
    """The `text` being read, with its `dense` vectors by name.

    Members that are given the same batch compute each thing once between them.
    """

    def __init__(
        self,
        text: Text,
        dense: Mapping[str, Dense] | None = None,
        tokens: Ints | None = None,
    ) -> None:
        self.text = text
        self.dense = dict(dense or {})
        self.outputs: dict[str, Spans] = {}  # by member
        self._tokens = tokens
        self._computed: dict[Hashable, Any] = {}

    @property
    def tokens(self) -> Ints:
        """Where each token stands in the whole batch, if this is a view of one."""
        if self._tokens is None:
            return np.arange(len(self.text), dtype=np.int32)
        return self._tokens

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """What `compute` gives, such as a source's integer fields, kept by `key`."""
        if key not in self._computed:
            self._computed[key] = compute()
        return self._computed[key]

    def view(self, sentences: Mask) -> "Batch":
        """The marked sentences, as a fold sees them.

        Fields look across the document, so a view computes its own.
        """
        tokens = self.text.tokens_of(sentences)
        dense = {name: each.take(tokens) for name, each in self.dense.items()}
        return Batch(self.text.select(sentences), dense, self.tokens[tokens])

    def pieces(
        self, start: int = 0, end: int | None = None, *, by_sentence: bool = False
    ) -> Iterator[tuple[slice, "Batch"]]:
        """Views of whole documents between two sentence bounds, with their places.

        by_sentence: whether a view may also end inside a document, after a sentence.
        """
        end = len(self.text) if end is None else end
        bounds = self.text.sentence_bounds if by_sentence else self.text.document_bounds
        tokens = self.tokens
        while start < end:
            following = bounds.searchsorted(min(start + PIECE_TOKENS, end))
            place = slice(start, min(int(bounds[following]), end))
            dense = {name: each.take(place) for name, each in self.dense.items()}
            text = self.text.between(start, place.stop)
            yield place, Batch(text, dense, tokens[place])
            start = place.stop
