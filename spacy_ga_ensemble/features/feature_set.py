"""From a member's fitted sources to its column values, and from those to ids."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys, Mask, bounds_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import compiled, in_numpy
from spacy_ga_ensemble.core.hashing import (
    ABSENT,
    EDGE,
    KeyTable,
    mix,
    slot_of,
    slots_for,
    unmix,
)
from spacy_ga_ensemble.core.registry import SOURCES, look_up_stored
from spacy_ga_ensemble.core.storage import State, checked_array, digest_of, require
from spacy_ga_ensemble.features.source import Column, FeatureRecipe, Source

_PIECE_TOKENS = 1024  # so few that their columns fit in the processor's cache


class Plan(NamedTuple):
    """How to make a recipe's columns."""

    atoms: Ints  # (atoms, 2): the row of its field, and its offset
    bounds: Ints  # each column's among the atoms


class FittedSource:
    """A source with what it learned."""

    def __init__(self, source: Source, state: State) -> None:
        self.source = source
        self.state = state
        self._loaded = source.load(state)
        # Equal for equal fits, so members share values even after loading.
        self.key = f"{id(type(source))} {source!r} {digest_of(state)}"

    def values(self, batch: Batch) -> Keys:
        return batch.shared(self.key, lambda: self.source.values(batch, self._loaded))


class FeatureSet:
    """Turns a batch into one row of column values for each token."""

    def __init__(
        self, recipe: FeatureRecipe, fitted: Mapping[Source, FittedSource]
    ) -> None:
        self.recipe = recipe
        self.annotations = recipe.annotations
        self.sources = [fitted[source] for source in recipe.sources]
        fields = [(source, name) for source in recipe.sources for name in source.fields]
        self._rows = {field: row for row, field in enumerate(fields)}
        columns = recipe.columns
        atoms = [
            (self._rows[atom.source, atom.field], atom.offset)
            for column in columns
            for atom in column.atoms
        ]
        self.plan = Plan(
            np.array(atoms, dtype=np.int32).reshape(-1, 2),
            bounds_of([len(column.atoms) for column in columns]),
        )
        self._sources_key = tuple(source.key for source in self.sources)

    def fields(self, batch: Batch) -> Keys:
        """(fields, tokens) of all the sources."""
        return batch.shared(
            self._sources_key,
            lambda: self.stacked([s.values(batch) for s in self.sources]),
        )

    def in_pieces(self, batch: Batch) -> Iterator[tuple[int, Batch]]:
        """Runs of sentences, each after the place of its first token.

        Sources read whole documents, so the fields are as if there were no cuts.
        """
        for outer, documents in batch.pieces():
            if len(documents.text) == len(batch.text):
                documents = batch  # which has what other members computed
            values = {source.key: source.values(documents) for source in self.sources}
            for inner, piece in documents.pieces(by_sentence=True):
                for key, whole in values.items():
                    piece.shared(key, whole[:, inner].view)
                yield outer.start + inner.start, piece

    def stacked(self, blocks: Sequence[Keys]) -> Keys:
        fields = np.ascontiguousarray(
            np.concatenate(blocks, dtype=np.int64, casting="unsafe")
        )
        require(len(fields) == len(self._rows), "a source gave the wrong fields")
        return fields

    def columns(self, fields: Keys, sentence_bounds: Ints) -> Keys:
        """(tokens, columns) for the sentences within these bounds."""
        shape = (sentence_bounds[-1] - sentence_bounds[0], len(self.recipe.columns))
        values = np.empty(shape, dtype=np.int64)
        _columns(fields, self.plan, sentence_bounds, values)
        return values

    def to_state(self) -> State:
        """Columns are stored expanded, so that templates are free to change."""
        number = {source: i for i, source in enumerate(self.recipe.sources)}
        return {
            "sources": [
                {
                    "name": fitted.source.name,
                    "settings": fitted.source.saved_settings(),
                    "state": fitted.state,
                }
                for fitted in self.sources
            ],
            "columns": [
                {
                    "atoms": [[number[a.source], a.field, a.offset] for a in c.atoms],
                    "numeric": c.numeric,
                }
                for c in self.recipe.columns
            ],
            "previous_tags": self.recipe.previous_tags,
        }

    @classmethod
    def from_state(cls, state: State) -> "FeatureSet":
        fitted = [_fitted_source(stored) for stored in state["sources"]]
        columns = []
        for stored in state["columns"]:
            atoms = (fitted[i].source.at(*at).atoms[0] for i, *at in stored["atoms"])
            columns.append(Column(tuple(atoms), stored["numeric"]))
        require(columns and all(c.atoms for c in columns), "a column is empty")
        recipe = FeatureRecipe(tuple(columns), state["previous_tags"])
        return cls(recipe, {each.source: each for each in fitted})


def pieces_of(sentence_bounds: Ints) -> list[Ints]:
    """The bounds of short runs of sentences."""
    if sentence_bounds[-1] <= _PIECE_TOKENS:
        return [sentence_bounds]
    starts = sentence_bounds.searchsorted(range(0, sentence_bounds[-1], _PIECE_TOKENS))
    cuts = np.unique([*starts, len(sentence_bounds) - 1])
    return [sentence_bounds[first : last + 1] for first, last in pairwise(cuts)]


def _fitted_source(stored: State) -> FittedSource:
    settings = {name: _frozen(value) for name, value in stored["settings"].items()}
    source = look_up_stored(SOURCES, stored["name"])(**settings)
    return FittedSource(source, stored["state"])


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


@compiled
def _columns(fields: Keys, plan: Plan, bounds: Ints, values: Keys) -> None:
    for sentence in range(len(bounds) - 1):
        start, end = bounds[sentence], bounds[sentence + 1]
        rows = values[start - bounds[0] : end - bounds[0]]
        column_values(fields, plan, start, end, start, rows)


@compiled
def column_values(
    fields: Keys, plan: Plan, start: int, end: int, first: int, values: Keys
) -> None:
    """Fill `values` for the tokens from `first` on, in the sentence `start:end`."""
    atoms, atom_bounds = plan
    for column in range(len(atom_bounds) - 1):
        for atom in range(atom_bounds[column], atom_bounds[column + 1]):
            field = fields[atoms[atom, 0], start:end]
            shift = first - start + atoms[atom, 1]
            combining = atom > atom_bounds[column]
            for row in range(len(values)):
                value: Any = EDGE
                if 0 <= row + shift < len(field):
                    value = field[np.uint64(row + shift)]
                if combining and value != ABSENT:
                    earlier = values[row, column]
                    value = ABSENT if earlier == ABSENT else mix(earlier, value)
                values[row, column] = value


class FeatureIndex(KeyTable):
    """Numbers the (column, value) pairs that a weight matrix has a row for.

    The most frequent come first, so that their weights stay in the processor's cache.
    """

    def __init__(self, keys: Keys, columns: Ints) -> None:
        super().__init__(keys)
        self.columns = columns  # each feature's

    @classmethod
    def union(
        cls, indexes: Sequence["FeatureIndex"], new_columns: Sequence[Ints]
    ) -> tuple["FeatureIndex", list[Ints]]:
        """One index over renumbered columns, and each one's features' ids in it."""
        pairs = zip(indexes, new_columns, strict=True)
        columns = np.concatenate([new[index.columns] for index, new in pairs])
        keys = in_numpy(mix)(np.concatenate([i.values for i in indexes]), columns)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        is_first = np.zeros(len(keys), dtype=bool)
        is_first[firsts] = True
        ids = (np.cumsum(is_first, dtype=np.int32) - 1)[firsts[places]]
        ends = np.cumsum([len(index) for index in indexes])
        return cls(keys[is_first], columns[is_first]), np.split(ids, ends[:-1])

    @property
    def values(self) -> Keys:
        """Each feature's value in its column."""
        return unmix(self.keys, self.columns)

    def keep(self, features: Mask) -> "FeatureIndex":
        return FeatureIndex(self.keys[features], self.columns[features])

    def to_state(self) -> State:
        return {"keys": self.keys, "columns": self.columns.astype(np.int16)}

    @classmethod
    def from_state(cls, state: State, column_count: int) -> "FeatureIndex":
        keys = checked_array(state, "keys", np.int64, (None,))
        columns = checked_array(
            state, "columns", np.int16, keys.shape, (0, column_count)
        )
        return cls(keys, columns.astype(np.int32))


@compiled
def find_features(slots: Ints, keys: Keys, values: Keys, ids: Ints) -> None:
    """Write the ids of (tokens, columns) values, which it overwrites with keys."""
    mask = len(slots) - 1
    # Two passes: the first has no branch, so its cache misses overlap.
    for token in range(len(values)):
        for column in range(values.shape[1]):
            value = values[token, column]
            values[token, column] = key = mix(value, column)
            found = slots[np.uint64(key & mask)]
            ids[token, column] = -1 if value == ABSENT else found
    for token in range(len(values)):
        for column in range(values.shape[1]):
            found, key = ids[token, column], values[token, column]
            if found >= 0 and keys[np.uint32(found)] != key:
                ids[token, column] = slots[slot_of(slots, keys, key)]


def number_features(
    blocks: Iterable[Keys], shape: tuple[int, ...], min_count: int = 1
) -> tuple[FeatureIndex, Ints, Ints]:
    """The index of the values, their ids, and how often each feature occurs.

    The blocks are consecutive rows of a (tokens, columns) matrix, which is never held.
    """
    ids = np.empty(shape, dtype=np.int32)
    keys = np.empty(0, dtype=np.int64)
    columns = counts = np.empty(0, dtype=np.int32)
    size = done = 0
    for block in blocks:
        for first in range(0, len(block), _PIECE_TOKENS):
            values = block[first : first + _PIECE_TOKENS]
            if size + values.size >= len(keys):
                capacity = 2 * (size + values.size) + 1
                slots = slots_for(keys[:size], capacity)
                keys = np.pad(keys[:size], (0, capacity - size))
                columns = np.pad(columns[:size], (0, capacity - size))
                counts = np.pad(counts[:size], (0, capacity - size))
            rows = ids[done : done + len(values)]
            size = _number(values, rows, slots, keys, columns, counts, size)
            done += len(values)
    counts = counts[:size]
    order = np.argsort(-counts, kind="stable")[: (counts >= min_count).sum()]
    # The spare last entry keeps -1 as -1.
    renumbered = np.full(size + 1, -1, dtype=np.int32)
    renumbered[order] = np.arange(len(order))
    for first in range(0, len(ids), _PIECE_TOKENS):
        rows = ids[first : first + _PIECE_TOKENS]
        rows[:] = renumbered.take(rows)
    return FeatureIndex(keys[order], columns[order]), ids, counts[order]


@compiled
def _number(
    values: Keys,
    ids: Ints,
    slots: Ints,
    keys: Keys,
    columns: Ints,
    counts: Ints,
    size: int,
) -> int:
    for token in range(len(values)):
        for column in range(values.shape[1]):
            ids[token, column] = -1
            if values[token, column] != ABSENT:
                key = mix(values[token, column], column)
                slot = slot_of(slots, keys, key)
                if slots[slot] < 0:
                    slots[slot] = size
                    keys[size], columns[size] = key, column
                    size += 1
                ids[token, column] = slots[slot]
                counts[slots[slot]] += 1
    return size
