"""`ner_encoder` and `ner_vectors`, which give members a vector for each token.

Each stores its pretrained model once, however many members read it.
"""

import math
import re
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.tokens import Doc

from spacy_ga_ensemble.core.arrays import Mask, bounds_of, owners_of
from spacy_ga_ensemble.core.batch import PIECE_TOKENS, Dense
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.files import writing_whole
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.pipeline.batch_pipe import SavedInFile
from spacy_ga_ensemble.pretrained.encoder import Encoder, fetch_encoder
from spacy_ga_ensemble.pretrained.state_cache import StateCache
from spacy_ga_ensemble.pretrained.vectors import VectorTable

# Texts, each with the sentences whose vectors are wanted.
Texts = Sequence[tuple[Text, Mask]]
_NOT_FETCHED = b"not fetched"  # an empty file would look like a truncated one
Model = TypeVar("Model", Encoder, VectorTable)
Cached = Callable[[Encoder, Sequence[Text], Sequence[int]], list[dict[int, Dense]]]
_MOST_WORDS_ALONE = 40_000  # of a training text, that are also read without context
_NEAR, _LEAST_NEAR = 3, 0.02  # in sentences, and as a share of the words


# `Generic` comes first, since older spaCy's `Pipe` ends the `__init_subclass__` calls.
class DenseSource(Generic[Model], SavedInFile, Pipe):
    """Members ask it for what they need, so it does nothing to a Doc itself.

    An input is the component's name, with any part of it after a colon.
    """

    model_class: type[Model]

    def __init__(self, name: str) -> None:
        self.name = name
        self._model: Model | None = None

    def fetch(self) -> Model:
        raise NotImplementedError

    def dense(
        self, texts: Texts, parts: Sequence[str], *, training: bool = False
    ) -> list[dict[str, Dense]]:
        """For each text, each of these parts."""
        raise NotImplementedError

    @property
    def pretrained(self) -> Model:
        """Fetched on first use, since a saved pipeline has its own copy."""
        if self._model is None:
            self._model = self.fetch()
        return self._model

    def initialize(  # type: ignore[override]
        self, get_examples: Callable[[], Any], *, nlp: Language | None = None
    ) -> None:
        self._model = self.pretrained

    def __call__(self, doc: Doc) -> Doc:
        return doc

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return _NOT_FETCHED if self._model is None else self._model.to_bytes()

    def release(self) -> None:
        """Free the model's memory, in a pipeline that has been saved."""
        self._model = None

    def load(self, data: bytes, source: str | Path) -> None:
        is_stored = data != _NOT_FETCHED
        self._model = self.model_class.from_bytes(data, source) if is_stored else None


def dense_sources(nlp: Language) -> dict[str, DenseSource[Any]]:
    return {name: c for name, c in nlp.components if isinstance(c, DenseSource)}


def dense_inputs(
    nlp: Language, inputs: Iterable[str], texts: Texts, *, training: bool = False
) -> list[dict[str, Dense]]:
    """For each text, these inputs, with one pass of each component."""
    sources = dense_sources(nlp)
    wanted: dict[str, dict[str, str]] = {}
    for each in inputs:
        name, _, part = each.partition(":")
        if name not in sources:
            raise EnsembleError(
                f"A member has the input {each!r}, but the pipeline has no ner_encoder "
                f"or ner_vectors of that name. It has: {', '.join(sources) or 'none'}."
            )
        wanted.setdefault(name, {})[each] = part
    found: list[dict[str, Dense]] = [{} for _ in texts]
    for name, parts in wanted.items():
        made = sources[name].dense(texts, list(parts.values()), training=training)
        for own, by_part in zip(found, made, strict=True):
            own |= {each: by_part[part] for each, part in parts.items()}
    return found


class FrozenEncoder(DenseSource[Encoder]):
    """`ner_encoder`: a transformer's hidden states, with no fine-tuning.

    Its parts are its layers: `encoder:4`, `encoder:50%` of the way up, or the last for
    a bare `encoder`.
    """

    file, model_class = "encoder.zip", Encoder

    def __init__(
        self,
        name: str,
        model: str,
        *,
        layers: int,
        revision: str | None,
        threads: int,
        context: int,
    ) -> None:
        super().__init__(name)
        self._source = model, layers, revision
        self.threads, self.context = threads, context
        self.cached: Cached | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def fetch(self) -> Encoder:
        return fetch_encoder(*self._source)

    def dense(
        self, texts: Texts, parts: Sequence[str], *, training: bool = False
    ) -> list[dict[str, Dense]]:
        """A sentence's context is the wanted sentences around it in its document.

        In training, the first text's sentences are also read alone.
        """
        encoder, layers = self.pretrained, {part: self._layer(part) for part in parts}
        read = [
            encoder.in_passages(text if own.all() else text.select(own), self.context)
            for text, own in texts
        ]
        main, wanted = texts[0]
        step = len(main) // _MOST_WORDS_ALONE + 1
        alone = wanted & (np.arange(len(wanted)) % step == 0)
        if twice := training and self.context > 0:
            read.append(encoder.in_passages(main.select(alone), 1))
        states = self._states(read, sorted(set(layers.values())), training)
        found: list[dict[str, Dense]] = [{} for _ in texts]
        for part, layer in layers.items():
            origin = f"{encoder.fingerprint}:{layer}"
            origin += f" in {self.context}" if self.context else ""
            for own, (text, wanted), each in zip(found, texts, states, strict=False):
                rows = np.zeros(len(text), dtype=np.int32)
                rows[text.tokens_of(wanted)] = each[layer].rows
                own[part] = Dense(each[layer].table, rows, origin)
            if twice:
                rows = found[0][part].rows.copy()
                rows[main.tokens_of(alone)] = states[-1][layer].rows
                found[0][part] = replace(found[0][part], alone=rows)
        return found

    def _layer(self, part: str) -> int:
        """A model with fewer layers than were asked for gives its last."""
        if share := re.fullmatch(r"(\d\d?|100)%", part):
            return round(self.pretrained.layers * int(share[1]) / 100)
        asked = self._source[1]
        if part and not (part.isdecimal() and int(part) <= asked):
            raise EnsembleError(
                f"{self.name} has the layers 0 to {asked}, and no {part!r}."
            )
        return min(int(part or asked), self.pretrained.layers)

    def _states(
        self, texts: Sequence[Text], layers: Sequence[int], training: bool
    ) -> list[dict[int, Dense]]:
        if self.cached is not None:
            return self.cached(self.pretrained, texts, layers)
        if training:
            # Under `spacy train`, each member and the vote ask in turn.
            self._scratch = self._scratch or tempfile.TemporaryDirectory()
            cache = StateCache(Path(self._scratch.name))
            return cache.states(self.pretrained, texts, layers, threads=self.threads)
        return [self._encoded(text, layers) for text in texts]

    def _encoded(self, text: Text, layers: Sequence[int]) -> dict[int, Dense]:
        encoder = self.pretrained
        if len(text) > PIECE_TOKENS:  # a million characters' states take over 1 GB
            folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            cache = StateCache(Path(folder.name))
            (states,) = cache.states(encoder, [text], layers, threads=self.threads)
            for each in states.values():
                weakref.finalize(each.table, folder.cleanup)  # they go together
            return states
        tables = encoder.encode(text.sentence_words(), layers, self.threads)
        rows = np.arange(len(text), dtype=np.int32)
        return {layer: Dense(table, rows) for layer, table in tables.items()}

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        """Not by way of its bytes, which would be a second copy in memory."""
        if self._model is None:
            return super().to_disk(path)
        with writing_whole(Path(path, self.file)) as file:
            return self._model.write(file)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cached": None, "_scratch": None}


def encoders_in(nlp: Language) -> list[FrozenEncoder]:
    return [each for _, each in nlp.components if isinstance(each, FrozenEncoder)]


@contextmanager
def encoder_threads(nlp: Language, least: int) -> Iterator[None]:
    earlier = {each: each.threads for each in encoders_in(nlp)}
    for each in earlier:
        each.threads = max(each.threads, least)
    try:
        yield
    finally:
        for each, threads in earlier.items():
            each.threads = threads


def drop_idle_context(nlp: Language, text: Text) -> None:
    """Have enabled encoders read sentences alone, unless the text's follow each other.

    The saved config says so too. Unrelated neighbours only add noise and time.
    """
    for name, each in nlp.pipeline:
        if isinstance(each, FrozenEncoder) and not _is_running_text(text):
            each.context = nlp.get_pipe_config(name)["context"] = 0


def _is_running_text(text: Text) -> bool:
    """Whether a word that is in just two sentences tends to be in neighbours.

    Its share is 0.06 to 0.3 in running text, and that of chance in shuffled text.
    """
    count, sentences = text.sentence_count, owners_of(text.sentence_bounds)
    documents = owners_of(text.document_bounds)[text.sentence_bounds[:-1]]
    pairs = np.unique(text.words.ids.astype(np.int64) * count + sentences)
    words, places = np.divmod(pairs, count)
    first, second = places[np.bincount(words)[words] == 2].reshape(-1, 2).T
    near = (second - first <= _NEAR) & (documents[first] == documents[second])
    steps = range(1, _NEAR + 1)
    neighbours = sum((documents[n:] == documents[:-n]).sum() for n in steps)
    chance = neighbours / max(math.comb(count, 2), 1)
    return bool(near.sum() > (2 * chance + _LEAST_NEAR) * len(near))


@contextmanager
def keeping_states(
    nlp: Language,
    work: Path | None,
    threads: int = 1,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> Iterator[None]:
    """Within it, encoders encode no passage that `work` has. None turns that off."""
    earlier = [(each, each.cached) for each in encoders_in(nlp)]
    for encoder, _ in earlier:
        encoder.cached = None
        if work is not None:
            shown = partial(progress, f"Encoding words with {encoder.name}")
            states = StateCache(work / "states").states
            encoder.cached = partial(states, threads=threads, progress=shown)
    try:
        yield
    finally:
        for encoder, own in earlier:
            encoder.cached = own


class WordVectors(DenseSource[VectorTable]):
    """`ner_vectors`: the word vectors of another spaCy pipeline."""

    file, model_class = "vectors.zip", VectorTable

    def __init__(self, name: str, pipeline: str) -> None:
        super().__init__(name)
        self._pipeline = pipeline

    def fetch(self) -> VectorTable:
        return VectorTable.read(self._pipeline)

    def dense(
        self, texts: Texts, parts: Sequence[str], *, training: bool = False
    ) -> list[dict[str, Dense]]:
        if any(parts):
            raise EnsembleError(f"{self.name} has no layers, so its input is its name.")
        words = [text.words for text, _ in texts]
        table = self.pretrained.vectors([w for each in words for w in each.distinct])
        offsets = bounds_of([len(each.distinct) for each in words])
        return [
            {"": Dense(table, each.ids + offset, self.pretrained.fingerprint)}
            for each, offset in zip(words, offsets, strict=False)
        ]
