"""The way back from a text's tokens to the records and files that they came from."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from spacy.tokens import Doc

from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.core.storage import State, StoredFormat, require
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.corpus.places import Placed, placed_records
from spacy_ga_ensemble.corpus.token_list import edges_of, without_spaces

SOURCES_FILE = "sources.zip"
_FORMAT = StoredFormat("sources", 1, compressed=True)


class Source(NamedTuple):
    """One record of a corpus."""

    text: str
    file: str | None = None
    line: int | None = None  # its first
    id: str | int | float | None = None
    is_whole_file: bool = False

    @classmethod
    def of(cls, record: Placed) -> "Source":
        name = record.id if isinstance(record.id, int | float) else str(record.id)
        file = str(record.file) if record.file else None
        line = int(record.lines[0]) or None
        return cls(record.text, file, line, name, record.is_whole_file)


@dataclass(frozen=True)
class Excerpt:
    """A sentence as its source spells it."""

    source: Source
    start: int  # in the source's text
    line: int | None
    words: list[tuple[int, int]]  # the offsets of its tokens, from its own start

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.start + self.words[-1][1]]


@dataclass(frozen=True, eq=False)
class Sources:
    records: Sequence[Source]

    @classmethod
    def of(cls, corpora: Iterable[Sequence[Doc]]) -> "Sources":
        return cls([Source.of(r) for docs in corpora for r in placed_records(docs)])

    @classmethod
    def unknown(cls, text: Text) -> "Sources":
        """Each sentence as its words with spaces between them, from no file."""
        words, bounds = text.words.to_list(), text.sentence_bounds.tolist()
        return cls([Source(" ".join(words[a:b])) for a, b in pairwise(bounds)])

    def hold(self, text: Text) -> bool:
        """Whether they start with this text, however it is tokenized."""
        own = without_spaces("".join(record.text for record in self.records))
        return own.startswith(without_spaces("".join(text.words.to_list())))

    def excerpts(self, text: Text, sentences: Iterable[int]) -> Iterator[Excerpt]:
        """sentences: numbers, in rising order, in a text that these sources hold."""
        bounds = text.sentence_bounds.tolist()
        edges = edges_of(text.words.to_list())
        firsts = edges_of(record.text for record in self.records)
        for i, own in groupby(
            sentences, lambda number: bisect_right(firsts, edges[bounds[number]]) - 1
        ):
            source, line, counted = self.records[i], self.records[i].line, 0
            filled = [at for at, each in enumerate(source.text) if not each.isspace()]
            for number in own:
                cuts = edges[bounds[number] : bounds[number + 1] + 1]
                start = filled[cuts[0] - firsts[i]]
                words = [
                    (filled[a] - start, filled[b - 1] + 1 - start)
                    for a, b in pairwise(cut - firsts[i] for cut in cuts)
                ]
                if source.is_whole_file and line is not None:
                    line += source.text.count("\n", counted, start)
                    counted = start
                yield Excerpt(source, start, line, words)

    def save(self, path: Path) -> None:
        write_whole(path, _FORMAT.dump({"records": self.records}))

    @classmethod
    def load(cls, path: Path) -> "Sources":
        return _FORMAT.load(path.read_bytes(), path, _build_sources)


def _build_sources(state: State) -> Sources:
    records = [Source(*values) for values in state["records"]]
    for record in records:
        is_sound = isinstance(record.text, str) and isinstance(record.line, int | None)
        require(is_sound, "a record is not valid")
    return Sources(records)
