"""What the corpus or an earlier component says of a token."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.features.hashing import key_of
from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import Column, Source
from spacy_ga_ensemble.features.templates.group_settings import check_switches

_NOMINAL = re.compile(r"NN|N_|NST|NLOC|NOUN|PROPN|NOMINAL|N$", re.IGNORECASE)
_ADPOSITIONS = frozenset(["PREP", "PSP", "ADP", "IN", "TO"])


@dataclass(frozen=True)
class AnnotationSource(Source, name="annotation"):
    kind: str  # "pos", "chunk", "zone" or "topic"
    fields = ("value",)

    @property
    def annotations(self) -> Sequence[str]:
        return (self.kind,)

    def values(self, batch: Batch, fitted: Any) -> Keys:
        strings = batch.text.annotations[self.kind]
        keys = np.array([key_of(value) for value in strings.distinct], dtype=np.int64)
        return keys[None, strings.ids]


@dataclass(frozen=True)
class CoarsePos(Source, name="coarse_pos"):
    """Nominal, adposition or other, from Penn, IIIT, BIS or Universal tags."""

    fields = ("value",)
    annotations = ("pos",)

    def values(self, batch: Batch, fitted: Any) -> Keys:
        tags = batch.text.annotations["pos"]
        keys = [key_of(_coarse(tag)) for tag in tags.distinct]
        return np.array(keys, dtype=np.int64)[None, tags.ids]


def _coarse(tag: str) -> str:
    if _NOMINAL.match(tag):
        return "Nominal"
    return "PREP" if tag.upper() in _ADPOSITIONS else "Other"


@TEMPLATES.register("pos")
def pos(window: Sequence[int] | None = (-1, 1), coarse: bool = False) -> list[Column]:
    """Parts of speech, from `token.tag_`. A null window turns them off."""
    check_switches(coarse=coarse)
    source = CoarsePos() if coarse else AnnotationSource("pos")
    return [] if window is None else source.across(["value"], window)


@TEMPLATES.register("chunks")
def chunks(window: Sequence[int] | None = (-1, 1)) -> list[Column]:
    """Chunk tags, from `doc.spans["chunks"]`. A null window turns them off."""
    return [] if window is None else AnnotationSource("chunk").across(["value"], window)
