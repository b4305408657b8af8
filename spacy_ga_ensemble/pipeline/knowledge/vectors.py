"""Clusters of a spaCy pipeline's word vectors."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import spacy
from spacy.vectors import Vectors
from spacy.vocab import Vocab

from spacy_ga_ensemble.core.arrays import Floats, Keys
from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.storage import State, checked_array, require
from spacy_ga_ensemble.features.batch import Batch
from spacy_ga_ensemble.features.characters import normalise
from spacy_ga_ensemble.features.codebook import FIELDS, Codebook, projection_for
from spacy_ga_ensemble.features.lexicon import Lexicon
from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import Column, Source
from spacy_ga_ensemble.features.templates.spelling import FOLDED, WORD, spell

_FLORET_SETTINGS = ("minn", "maxn", "hash_count", "hash_seed", "bow", "eow")
_FEWEST_FLORET_WORDS = 1000


class _Listed:
    """The codes of the words that had vectors."""

    def __init__(self, state: State) -> None:
        self._lexicon = Lexicon(state["lexicon"], len(FIELDS))

    def codes(self, words: list[str]) -> Keys:
        spelling = spell(words)
        exact, folded = (self._lexicon.look_up(spelling[row]) for row in (WORD, FOLDED))
        return np.where(exact[0] != 0, exact, folded)

    @staticmethod
    def state(vocab: Vocab) -> State:
        # By row, since pipelines list their commonest words first.
        named = (k for k in vocab.vectors.key2row if k in vocab.strings)
        keys = sorted(named, key=vocab.vectors.key2row.__getitem__)
        rows = np.array([vocab.vectors.key2row[key] for key in keys], dtype=np.int64)
        table = np.asarray(vocab.vectors.data)[: rows.max() + 1]
        table = table @ projection_for(table)
        codes = Codebook.fit(table).codes(table)[:, rows]
        spelling = spell([vocab.strings[key] for key in keys])
        # A word that is not listed as written takes its commonest other spelling.
        both = np.concatenate([spelling[WORD], spelling[FOLDED]])
        distinct, firsts = np.unique(both, return_index=True)
        return {"lexicon": Lexicon.state(distinct, codes[:, firsts % len(keys)])}


class _Floret:
    """Floret gives any word a vector, so a narrowed copy of its table is kept."""

    def __init__(self, state: State) -> None:
        table = checked_array(state, "table", np.float16, (None, None))
        settings = {name: state["floret"][name] for name in _FLORET_SETTINGS}
        require(len(table), "the floret table is empty")
        self._vectors = Vectors(
            data=table.astype(np.float32), mode="floret", **settings
        )
        self._codebook = Codebook.from_state(state["codebook"], table.shape[1])

    def codes(self, words: list[str]) -> Keys:
        vectors = _floret_vectors(self._vectors, [normalise(word) for word in words])
        return self._codebook.codes(vectors).astype(np.int64)

    @staticmethod
    def state(vocab: Vocab) -> State:
        table = np.asarray(vocab.vectors.data)
        words = [word for word in vocab.strings if word.strip()]
        points = table
        if len(words) >= _FEWEST_FLORET_WORDS + len(spacy.symbols.NAMES):
            points = _floret_vectors(vocab.vectors, words)
            points = points[np.random.default_rng(0).permutation(len(points))]
        projection = projection_for(points)
        return {
            "table": (table @ projection).astype(np.float16),
            "floret": {name: getattr(vocab.vectors, name) for name in _FLORET_SETTINGS},
            "codebook": Codebook.fit(points @ projection).to_state(),
        }


def _floret_vectors(vectors: Vectors, words: list[str]) -> Floats:
    if not words:
        return np.zeros((0, vectors.shape[1]), dtype=np.float32)
    # A store of its own, since a shared one would grow with every new word.
    settings = {name: getattr(vectors, name) for name in _FLORET_SETTINGS}
    strings = spacy.strings.StringStore(words)
    fresh = Vectors(strings=strings, data=vectors.data, mode="floret", **settings)
    return np.asarray(fresh.get_batch(words))


@dataclass(frozen=True)
class VectorClusters(Source, name="vector_clusters"):
    pipeline: str
    fields = FIELDS

    def read(self) -> State:
        vocab = _vocab_of(self.pipeline)
        if vocab.vectors.mode == "floret" and vocab.vectors.size:
            return _Floret.state(vocab)
        if vocab.vectors.n_keys <= 0:
            raise InputError(
                "this pipeline has no word vectors. Those whose names end in _md or "
                "_lg do, and `spacy init vectors` makes one from a vectors file.",
                self.pipeline,
            )
        return _Listed.state(vocab)

    def load(self, state: State) -> _Listed | _Floret:
        return _Floret(state) if "floret" in state else _Listed(state)

    def values(self, batch: Batch, fitted: _Listed | _Floret) -> Keys:
        words = batch.text.words
        return fitted.codes(list(words.distinct)).take(words.ids, axis=1)


def _vocab_of(pipeline: str) -> Vocab:
    """Loads none of the components, which may need packages that are not here."""
    folder = Path(pipeline)
    if spacy.util.is_package(pipeline):
        folder = spacy.util.get_package_path(pipeline)
    try:
        meta = spacy.util.get_model_meta(folder)
        return spacy.load(pipeline, exclude=meta.get("components", ())).vocab
    except (OSError, ValueError) as error:
        raise InputError(
            "this is neither an installed spaCy pipeline nor the folder of one, so "
            f"there are no vectors to read. {error}",
            pipeline,
        ) from error


@TEMPLATES.register("vector_clusters")
def vector_clusters(pipeline: str) -> list[Column]:
    """Clusters of the vectors of a spaCy pipeline, given by name or path."""
    source = VectorClusters(str(pipeline))
    return [
        *source.across(FIELDS, (0, 0)),
        *source.across(["cluster32", "cluster128", "cluster512", "residual0"], (-1, 1)),
        *source.across(["cluster128"], (-2, 2)),
    ]
