"""Unlabelled text, read a piece at a time so that its size does not matter."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from os import PathLike
from pathlib import Path

from spacy_ga_ensemble.core.errors import InputError, warn
from spacy_ga_ensemble.corpus.files import files_under
from spacy_ga_ensemble.corpus.json_values import (
    JSON_SUFFIXES,
    json_records,
    whole_characters,
)
from spacy_ga_ensemble.corpus.limits import MAX_LINE_LENGTH
from spacy_ga_ensemble.corpus.raw_tables import (
    TABLE_SUFFIXES,
    Line,
    refuse_tagged_tokens,
    table_texts,
)
from spacy_ga_ensemble.corpus.repairs import Repairs, quoted
from spacy_ga_ensemble.corpus.source import (
    BOM,
    SourceFile,
    line_too_long,
    undecodable,
    unknown_encoding,
)

# A paragraph past this many characters is cut at the next line's end.
_LONG_TEXT = 10_000
# spaCy refuses ten times this, so a longer line is cut, at a sentence if possible.
_LONGEST_TEXT = 100_000
_LAST_BREAK = (re.compile(r".*[.!?।。]\s", re.S), re.compile(r".*\s", re.S))
_RECORD = re.compile(r'\s*\[?\s*\{\s*"')
_HEAD_LINES = 20

Lines = Iterable[Line]


def stream_texts(path: str | PathLike[str], encoding: str = "utf-8") -> Iterator[str]:
    """The paragraphs of text files, and the "text" of each JSON record or row."""
    repairs, is_empty = Repairs(), True
    for file in files_under(Path(path), repairs, with_spans=False):
        for text in _texts(SourceFile(file, encoding, repairs)):
            for piece in _pieces(text):
                is_empty = False
                yield piece
    if is_empty:
        raise InputError("there is no text to read.", path)
    for repair in repairs:
        warn(str(repair))


def _texts(source: SourceFile) -> Iterator[str]:
    if source.suffix == ".json":  # one value, which cannot be read in pieces
        return _record_texts([(1, source.text)], source)
    rest = dropwhile(lambda line: not line[1].strip(), _lines(source))
    head = list(islice(rest, _HEAD_LINES))
    lines, start = chain(head, rest), "".join(line for _, line in head)
    if not head:
        return iter(())
    if source.suffix in JSON_SUFFIXES or _RECORD.match(start):
        is_indented = not head[0][1].rstrip().endswith(("}", "]"))
        return _record_texts([(1, source.text)] if is_indented else lines, source)
    refuse_tagged_tokens(head, source)
    if source.suffix in TABLE_SUFFIXES:
        return table_texts(lines, source)
    return _paragraphs(lines)


def _lines(source: SourceFile) -> Iterator[tuple[int, str]]:
    number = 0
    try:
        with source.path.open(encoding=source.encoding) as file:
            while line := file.readline(MAX_LINE_LENGTH + 2):
                number += 1
                if len(line.rstrip("\n")) > MAX_LINE_LENGTH:
                    raise line_too_long(source.path, number)
                if "\0" in line[:2]:
                    raise undecodable(source.path, source.encoding)
                yield number, line.lstrip(BOM)
    except UnicodeError as error:
        raise undecodable(source.path, source.encoding, error, number) from None
    except LookupError:
        raise unknown_encoding(source.encoding) from None


def _record_texts(lines: Lines, source: SourceFile) -> Iterator[str]:
    for first_line, content in lines:
        for line, record in json_records(content, source.path, first_line):
            if isinstance(record, dict) and "text" not in record:
                record = {key.lower(): value for key, value in record.items()}
            match record:
                case {"text": str(text)} | {"data": {"text": str(text)}}:
                    yield whole_characters(text, source, line)
                case {"text": None}:  # how pandas writes an empty cell
                    continue
                case _:
                    problem = f'expected a record with "text", not {quoted(record)}.'
                    raise source.error(problem, line)


def _paragraphs(lines: Lines) -> Iterator[str]:
    paragraph: list[str] = []
    length = 0
    for _, line in lines:
        paragraph.append(line)
        length += len(line)
        if line.isspace() or length > _LONG_TEXT:
            yield "".join(paragraph).strip()
            paragraph, length = [], 0
    yield "".join(paragraph).strip()


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + _LONGEST_TEXT
        if end < len(text):
            breaks = (pattern.match(text, start, end) for pattern in _LAST_BREAK)
            end = next((found.end() for found in breaks if found), end)
        if not text[start:end].isspace():
            yield text[start:end]
        start = end
