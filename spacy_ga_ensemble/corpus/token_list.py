"""A corpus as one run of tokens, for aligning one file with another."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from spacy.attrs import IS_SPACE, ORTH, SENT_START
from spacy.tokens import Doc

from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.corpus.repairs import quoted


def without_spaces(text: str) -> str:
    return "".join(text.split())


def offsets_in(text: str, runs: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """From offsets in the text without its spaces to offsets in the text."""
    filled = [found.start() for found in re.finditer(r"\S", text)]
    return [(filled[start], filled[end - 1] + 1) for start, end in runs]


def edges_of(texts: Iterable[str]) -> list[int]:
    """Where each starts once all are joined without spaces, and where the last ends."""
    return [0, *accumulate(len(without_spaces(text)) for text in texts)]


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a Doc was read."""

    path: Path
    encoding: str
    lines: Ints  # the line of each token, and 0 where the format has no lines
    is_marked: bool = False  # whether a document mark stood before it
    # For each of its sentences, or its one passage: that record's `id` and `meta`.
    # Empty for a Doc that was stored as one.
    kept: Sequence[Mapping[str, Any] | None] = ()


class TokenList:
    """The tokens that are not white space, each with its place in its file."""

    def __init__(
        self, docs: Sequence[Doc], origins: Sequence[Origin], spans_key: str | None
    ) -> None:
        self.origins = origins
        self.words: list[str] = []
        self.entities: list[tuple[int, int, str]] = []
        self.document_starts: list[int] = []
        lines, starts = [], []
        for doc, origin in zip(docs, origins, strict=True):
            orth, is_space, sent_start = doc.to_array([ORTH, IS_SPACE, SENT_START]).T
            kept, first = is_space == 0, len(self.words)
            before = (first + np.concatenate([[0], np.cumsum(kept)])).tolist()
            self.words += [doc.vocab.strings[word] for word in orth[kept].tolist()]
            self.entities += [
                (before[ent.start], before[ent.end], ent.label_)
                for ent in doc.spans.get(spans_key, doc.ents)
                if before[ent.start] < before[ent.end]
            ]
            self.document_starts.append(first)
            lines.append(origin.lines[kept])
            starts.append(np.diff(np.cumsum(sent_start == 1)[kept], prepend=-1) > 0)
        self.lines = np.concatenate(lines)
        self.starts_sentence = np.concatenate(starts)

    def sentences(self) -> Iterator[tuple[int, int]]:
        starts = np.flatnonzero(self.starts_sentence).tolist()
        return pairwise([*starts, len(self.words)])

    def place(self, token: int) -> tuple[Path, int | None]:
        document = bisect_right(self.document_starts, token) - 1
        return self.origins[document].path, int(self.lines[token]) or None

    def describe(self, token: int) -> str:
        path, line = self.place(token)
        place = f"{path}:{line}" if line else f"token {token + 1} of {path}"
        return f"has {quoted(self.words[token])} at {place}"

    @cached_property
    def characters(self) -> str:
        return without_spaces("".join(self.words))
