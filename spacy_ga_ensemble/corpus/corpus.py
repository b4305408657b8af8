"""The result of reading: Docs, with their counts and repairs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE, IS_SPACE, SENT_START
from spacy.tokens import Doc

from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.corpus.repairs import Repairs

# spaCy's values of ENT_IOB.
IOB_UNKNOWN, IOB_INSIDE, IOB_OUTSIDE, IOB_BEGIN = range(4)


@dataclass(frozen=True)
class Counts:
    documents: int
    sentences: int  # those that the corpus marks
    tokens: int
    unknown_tokens: int
    entities: dict[str, int]  # by label


@dataclass(frozen=True)
class Origin:
    """Where a Doc was read."""

    path: Path
    lines: Ints  # the line of each token, and 0 where the format has no lines


class Corpus(list[Doc]):
    """A list of Docs that knows what reading changed."""

    def __init__(self, path: Path, repairs: Repairs) -> None:
        super().__init__()
        self.path = path
        self.repairs = repairs
        # The entities that the label map changed, by old and new label.
        self.relabelled: Counter[tuple[str, str]] = Counter()
        self.origins: list[Origin] = []

    @property
    def counts(self) -> Counts:
        return count(self)


def count(docs: Iterable[Doc]) -> Counts:
    documents = sentences = tokens = unknown = 0
    entities: Counter[str] = Counter()
    for doc in docs:
        iob, labels, starts, is_space = doc.to_array(
            [ENT_IOB, ENT_TYPE, SENT_START, IS_SPACE]
        ).T
        documents += 1
        tokens += len(doc)
        unknown += int(np.sum((iob == IOB_UNKNOWN) & (is_space == 0)))
        if doc.has_annotation("SENT_START"):
            sentences += int(np.sum(starts == 1))
        found = labels[(iob == IOB_BEGIN) & (labels != 0)].tolist()
        entities.update(doc.vocab.strings[label] for label in found)
    return Counts(documents, sentences, tokens, unknown, dict(sorted(entities.items())))
