"""A spaCy pipeline's word vectors, stored compactly and used as features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import spacy
from numpy.typing import NDArray
from spacy.vectors import Vectors
from spacy.vocab import Vocab

from spacy_ga_ensemble.core.arrays import Floats, Halves, Ints, Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.files import hidden_if_local
from spacy_ga_ensemble.core.hashing import KeyTable, normalise
from spacy_ga_ensemble.core.registry import TEMPLATES
from spacy_ga_ensemble.core.storage import (
    State,
    StoredFormat,
    checked_array,
    digest_of,
    require,
)
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.lexicons import Lexicon
from spacy_ga_ensemble.features.source import Column, Source
from spacy_ga_ensemble.features.spelling import FOLDED, SPELLING, WORD, spell
from spacy_ga_ensemble.pretrained.clusters import (
    FIELDS,
    GUESS_FIELDS,
    RANKS,
    codes_of,
    fit_codebook,
    fit_guesser,
    guesses_of,
    projection_for,
    unit_rows,
)

_FIELDS = (*FIELDS, *GUESS_FIELDS)
_FLORET_SETTINGS = ("minn", "maxn", "hash_count", "hash_seed", "bow", "eow")
_FEWEST_FLORET_WORDS = 1000

_FORMAT = StoredFormat("word vectors", 1, compressed=True)
# Values from -15 to 15 compress to half a byte, and err less than dropout does.
_LEVELS = 15


@dataclass(frozen=True, eq=False)
class VectorTable:
    """The vectors in a compact form, which is looked up by spelling."""

    words: KeyTable
    rows: Ints  # of each word
    directions: NDArray[np.int8]

    @classmethod
    def read(cls, pipeline: str) -> "VectorTable":
        vocab = vocab_with_vectors(pipeline)
        if vocab.vectors.mode == "floret":
            raise InputError(
                "for floret vectors, use the template vector_clusters.", pipeline
            )
        keys, rows, table = _listed_vectors(vocab)
        return cls(KeyTable(keys), rows, _as_bytes(table, _LEVELS))

    @cached_property
    def fingerprint(self) -> str:
        return digest_of(self._state())

    def vectors(self, words: Sequence[str]) -> Halves:
        """Of length 1, or zeros for a word that has none in any spelling."""
        found = _places(self.words, words)
        vectors = self.directions[self.rows[found]] * (found >= 0)[:, None]
        return unit_rows(vectors.astype(np.float32)).astype(np.float16)

    def to_bytes(self) -> bytes:
        return _FORMAT.dump(self._state())

    @classmethod
    def from_bytes(cls, data: bytes, source: str | PathLike[str]) -> "VectorTable":
        def restored(state: State) -> VectorTable:
            directions = checked_array(state, "directions", np.int8, (None, None))
            keys = checked_array(state, "keys", np.int64, (None,))
            rows = checked_array(
                state, "rows", np.int32, keys.shape, (0, len(directions))
            )
            require(len(keys), "it has no words")
            return cls(KeyTable(keys), rows, directions)

        return _FORMAT.load(data, source, restored)

    def _state(self) -> State:
        return {
            "keys": self.words.keys,
            "rows": self.rows,
            "directions": self.directions,
        }


@dataclass(frozen=True)
class VectorClusters(Source, name="vector_clusters"):
    """Each word's clusters and likely labels.

    Those of listed words are stored. Floret gives any word a vector, so there a
    narrowed copy of its table is.
    """

    pipeline: str
    fields = _FIELDS

    def saved_settings(self) -> State:
        return super().saved_settings() | {"pipeline": hidden_if_local(self.pipeline)}

    def read(self) -> State:
        vocab = vocab_with_vectors(self.pipeline)
        if vocab.vectors.mode == "floret":
            return _narrowed_floret(vocab)
        keys, rows, table = _listed_vectors(vocab)
        narrow = table @ projection_for(table)
        codes = codes_of(narrow, fit_codebook(narrow)).astype(np.int16)
        # As bytes, since every task is sent a copy.
        return {"keys": keys, "rows": rows, "codes": codes, "table": _as_bytes(table)}

    def fit(self, data: LabelledText, resources: State) -> State:
        words = data.text.words.distinct
        if "floret" in resources:
            vectors = _floret_vectors(_stored_floret(resources), map(normalise, words))
            return resources | {"guesser": {"weights": fit_guesser(data, vectors)}}
        keys, rows, table = resources["keys"], resources["rows"], resources["table"]
        found = _places(KeyTable(keys), words)
        guesser = fit_guesser(data, table[rows[found]] * (found >= 0)[:, None])
        codes = resources["codes"], guesses_of(table, guesser)
        return {
            "lexicon": Lexicon.state(keys, np.vstack(codes, dtype=np.int16)[:, rows])
        }

    def load(self, state: State) -> Lexicon | tuple[Vectors, State, Floats]:
        if "floret" not in state:
            return Lexicon(state["lexicon"], len(_FIELDS))
        floret, codebook = _stored_floret(state), state["codebook"]
        width = floret.shape[1]
        for field in FIELDS:
            centres = checked_array(codebook, field, np.float32, (None, width))
            require(len(centres), "a clustering is empty")
        guesser = checked_array(state["guesser"], "weights", "f4", (width + 1, None))
        require(guesser.shape[1] >= RANKS, "the label guesser has too few labels")
        return floret, codebook, guesser

    def values(self, batch: Batch, fitted: Any) -> Keys:
        words = batch.text.words
        if isinstance(fitted, Lexicon):
            exact, folded = map(fitted.look_up, spell(words.distinct)[[WORD, FOLDED]])
            return np.where(exact[0] != 0, exact, folded).take(words.ids, axis=1)
        floret, codebook, guesser = fitted
        vectors = _floret_vectors(floret, map(normalise, words.distinct))
        fields = codes_of(vectors, codebook), guesses_of(vectors, guesser)
        return np.vstack(fields, dtype=np.int64).take(words.ids, axis=1)


@TEMPLATES.register("vector_clusters")
def vector_clusters(pipeline: str) -> list[Column]:
    """Clusters and likely labels, from the vectors of a spaCy pipeline."""
    source = VectorClusters(str(pipeline))
    before, guess, after = source.across(["guess"], (-1, 1))
    return [
        *source.across(_FIELDS, (0, 0)),
        *(before, after, before & guess, guess & after, guess & SPELLING.at("case")),
        *source.across(["cluster32", "cluster128", "cluster512", "residual0"], (-1, 1)),
        *source.across(["cluster128"], (-2, 2)),
    ]


def vocab_with_vectors(pipeline: str) -> Vocab:
    """Loads none of the components, which may need packages that are not here."""
    folder = Path(pipeline)
    if spacy.util.is_package(pipeline):
        folder = spacy.util.get_package_path(pipeline)
    try:
        meta = spacy.util.get_model_meta(folder)
        vocab = spacy.load(pipeline, exclude=meta.get("components", ())).vocab
    except (OSError, ValueError) as error:
        raise InputError(
            "this is neither an installed spaCy pipeline nor the folder of one, so "
            f"there are no vectors to read. {error}",
            pipeline,
        ) from error
    vectors = vocab.vectors
    if not np.isfinite(vectors.data).all():
        raise InputError(
            "some of this pipeline's vectors hold NaN or infinity. Take those rows out "
            "of the vectors file, and run `spacy init vectors` again.",
            pipeline,
        )
    if (vectors.size if vectors.mode == "floret" else vectors.n_keys) <= 0:
        raise InputError(
            "this pipeline has no word vectors. Those whose names end in _md or _lg "
            "do, and `spacy init vectors` makes one from a vectors file.",
            pipeline,
        )
    return vocab


def _listed_vectors(vocab: Vocab) -> tuple[Keys, Ints, Floats]:
    """The keys of the words, each one's row, and the rows."""
    # By row, since pipelines list their commonest words first.
    named = (k for k in vocab.vectors.key2row if k in vocab.strings)
    keys = sorted(named, key=vocab.vectors.key2row.__getitem__)
    rows = np.array([vocab.vectors.key2row[key] for key in keys], dtype=np.int32)
    spelling = spell([vocab.strings[key] for key in keys])
    # A word that is not listed as written takes its commonest other spelling.
    both = np.concatenate([spelling[WORD], spelling[FOLDED]])
    distinct, firsts = np.unique(both, return_index=True)
    table = np.asarray(vocab.vectors.data)[: rows.max() + 1]
    return distinct, rows[firsts % len(keys)], table


def _places(keys: KeyTable, words: Sequence[str]) -> Ints:
    """Each word's place among the keys, as written or else folded, or -1."""
    spelling = spell(words)
    exact, folded = (keys.find(spelling[row]) for row in (WORD, FOLDED))
    return np.where(exact >= 0, exact, folded)


def _as_bytes(table: Floats, levels: int = 127) -> NDArray[np.int8]:
    """Each row's direction, at a quarter of the size."""
    largest = np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-12)
    return np.rint(table * (levels / largest)).astype(np.int8)


def _narrowed_floret(vocab: Vocab) -> State:
    points = table = np.asarray(vocab.vectors.data)
    words = [word for word in vocab.strings if word.strip()]
    if len(words) >= _FEWEST_FLORET_WORDS + len(spacy.symbols.NAMES):
        points = _floret_vectors(vocab.vectors, words)
        points = points[np.random.default_rng(0).permutation(len(points))]
    projection = projection_for(points)
    return {
        "table": (table @ projection).astype(np.float16),
        "floret": {name: getattr(vocab.vectors, name) for name in _FLORET_SETTINGS},
        "codebook": fit_codebook(points @ projection),
    }


def _stored_floret(state: State) -> Vectors:
    table = checked_array(state, "table", np.float16, (None, None))
    settings = {name: state["floret"][name] for name in _FLORET_SETTINGS}
    require(len(table), "the floret table is empty")
    return Vectors(data=table.astype(np.float32), mode="floret", **settings)


def _floret_vectors(vectors: Vectors, words: Iterable[str]) -> Floats:
    if not (words := list(words)):
        return np.zeros((0, vectors.shape[1]), dtype=np.float32)
    # A store of its own, since a shared one would grow with every new word.
    settings = {name: getattr(vectors, name) for name in _FLORET_SETTINGS}
    strings = spacy.strings.StringStore(words)
    fresh = Vectors(strings=strings, data=vectors.data, mode="floret", **settings)
    return np.asarray(fresh.get_batch(words))
