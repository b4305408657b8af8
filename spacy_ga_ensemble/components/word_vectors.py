"""The `ner_vectors` component."""

from collections.abc import Sequence
from pathlib import Path

from spacy_ga_ensemble.components.dense_source import DenseSource, Texts
from spacy_ga_ensemble.core.arrays import bounds_of
from spacy_ga_ensemble.core.dense import Dense
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.knowledge.vector_table import VectorTable


class WordVectors(DenseSource[VectorTable]):
    file = "vectors.zip"

    def __init__(self, name: str, pipeline: str) -> None:
        super().__init__(name)
        self._pipeline = pipeline

    def fetch(self) -> VectorTable:
        return VectorTable.read(self._pipeline)

    def parse(self, data: bytes, source: str | Path) -> VectorTable:
        return VectorTable.from_bytes(data, source)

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
