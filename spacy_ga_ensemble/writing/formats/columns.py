"""One token a line with an IOB2 tag for each level of nesting, the outermost first."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from tempfile import TemporaryFile
from typing import BinaryIO

from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.core.tags import IOB_UNKNOWN
from spacy_ga_ensemble.corpus.levels import levels_of
from spacy_ga_ensemble.corpus.records import DOCUMENT_MARK
from spacy_ga_ensemble.writing.formats import output_format
from spacy_ga_ensemble.writing.tagged import TaggedText

_UNKNOWN = "_"
_ONE_CELL = str.maketrans("\t\r\n", "   ")
_ROW_END = re.compile(rb"(?<=[^\n])\n")


def _join(parts: Iterable[bytes], file: BinaryIO) -> None:
    """The last part may have the most levels, so all wait in a file until then."""
    sizes = []
    with TemporaryFile() as spool:
        for part in parts:
            sizes.append((spool.write(part), part.partition(b"\n")[0].count(b"\t")))
        most = max((levels for _, levels in sizes), default=1)
        spool.seek(0)
        for size, levels in sizes:
            file.write(_widened(spool.read(size), most - levels))


def _widened(rows: bytes, columns: int) -> bytes:
    padding = f"\t{OUTSIDE}".encode() * columns
    return _ROW_END.sub(padding + b"\n", rows) if columns else rows


@output_format(
    ".conll", ".iob", ".iob2", ".bio", ".tsv", ".txt", join=_join, marks_unknown=True
)
def encode_columns(texts: Sequence[TaggedText]) -> bytes:
    parts = ["".join(f"{line}\n" for line in _lines(text)).encode() for text in texts]
    levels = [part.partition(b"\n")[0].count(b"\t") for part in parts]
    most = max(levels, default=1)
    return b"".join(_widened(p, most - n) for p, n in zip(parts, levels, strict=True))


def _lines(tagged: TaggedText) -> Iterator[str]:
    assert tagged.tokens is not None
    origin = tagged.tokens.start_char
    words: list[str] = []
    starts, tags, opening = [], [], set()
    for token in tagged.tokens:
        if token.is_sent_start:
            opening.add(len(words))
        if not token.is_space:
            words.append(token.text.translate(_ONE_CELL))
            starts.append(token.idx - origin)
            is_unknown = tagged.has_unknown and token.ent_iob == IOB_UNKNOWN
            tags.append(_UNKNOWN if is_unknown else OUTSIDE)
    levels = levels_of(
        [
            (bisect_left(starts, a), bisect_left(starts, b), x)
            for a, b, x, _ in tagged.spans
        ]
    )
    columns = [tags, *([OUTSIDE] * len(words) for _ in levels[1:])]
    for column, level in zip(columns, levels, strict=True):
        for first, end, label in level:
            for i in range(first, end):
                column[i] = f"{'B' if i == first else 'I'}-{label}"
    if tagged.starts_document:
        yield from ("\t".join([DOCUMENT_MARK, *[OUTSIDE] * len(columns)]), "")
    for i, cells in enumerate(zip(words, *columns, strict=True)):
        if i and i in opening:
            yield ""
        yield "\t".join(cells)
    if words:
        yield ""
