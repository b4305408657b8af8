"""The `ner_encoder` component."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from spacy.language import Language

from spacy_ga_ensemble.components.dense_source import DenseSource, Texts, dense_sources
from spacy_ga_ensemble.core.dense import Dense
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.encoding.cache import StateCache
from spacy_ga_ensemble.encoding.encoder import Encoder

Cached = Callable[[Encoder, Texts, Sequence[int]], list[dict[int, Dense]]]


class FrozenEncoder(DenseSource[Encoder]):
    """Its parts are its layers: `encoder:4`, or the last for a bare `encoder`."""

    file = "encoder.zip"

    def __init__(
        self, name: str, model: str, *, layers: int, revision: str | None, threads: int
    ) -> None:
        super().__init__(name)
        self._source = model, layers, revision
        self.threads = threads
        self.cached: Cached | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def fetch(self) -> Encoder:
        from spacy_ga_ensemble.encoding.fetching import fetch_encoder

        return fetch_encoder(*self._source)

    def parse(self, data: bytes, source: str | Path) -> Encoder:
        return Encoder.from_bytes(data, source)

    def dense(
        self, texts: Texts, parts: Sequence[str], *, training: bool = False
    ) -> list[dict[str, Dense]]:
        encoder, layers = self.pretrained, {part: self._layer(part) for part in parts}
        wanted = sorted(set(layers.values()))
        if self.cached is not None:
            states = self.cached(encoder, texts, wanted)
        elif training:
            # Under `spacy train`, each member and the vote ask in turn.
            self._scratch = self._scratch or tempfile.TemporaryDirectory()
            cache = StateCache(Path(self._scratch.name))
            states = cache.states(encoder, texts, wanted, threads=self.threads)
        else:
            states = [self._encoded(text, wanted) for text, _ in texts]
        return [
            {
                part: replace(own[layer], origin=f"{encoder.fingerprint}:{layer}")
                for part, layer in layers.items()
            }
            for own in states
        ]

    def _layer(self, part: str) -> int:
        """A model with fewer layers than were asked for gives its last."""
        asked = self._source[1]
        if part and not (part.isdecimal() and int(part) <= asked):
            raise EnsembleError(
                f"{self.name} has the layers 0 to {asked}, and no {part!r}."
            )
        return min(int(part or asked), self.pretrained.layers)

    def _encoded(self, text: Text, layers: Sequence[int]) -> dict[int, Dense]:
        words, rows = text.words.to_list(), np.arange(len(text), dtype=np.int32)
        sentences = [words[a:b] for a, b in pairwise(text.sentence_bounds.tolist())]
        states = self.pretrained.encode(sentences, layers, self.threads)
        return {layer: Dense(table, rows) for layer, table in states.items()}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cached": None, "_scratch": None}


def keeping_states(
    nlp: Language, work: Path, threads: int, progress: Callable[[str, int, int], None]
) -> AbstractContextManager[None]:
    """Within it, the pipeline's encoders encode no sentence that `work` has."""

    def cached(name: str) -> Cached:
        shown = partial(progress, f"Encoding words with {name}")
        return partial(
            StateCache(work / "states").states, threads=threads, progress=shown
        )

    return _using(nlp, cached)


def uncached_states(nlp: Language) -> AbstractContextManager[None]:
    return _using(nlp, lambda name: None)


@contextmanager
def _using(nlp: Language, cached: Callable[[str], Cached | None]) -> Iterator[None]:
    sources = dense_sources(nlp).values()
    earlier = [(c, c.cached) for c in sources if isinstance(c, FrozenEncoder)]
    for encoder, _ in earlier:
        encoder.cached = cached(encoder.name)
    try:
        yield
    finally:
        for encoder, own in earlier:
            encoder.cached = own
