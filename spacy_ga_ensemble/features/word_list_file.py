"""Reading a word list: bare phrases, a table of them, or a ruler's patterns."""

import csv
import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from spacy_ga_ensemble.core.errors import InputError

MOST_KINDS = 64

_DELIMITERS = "\t;,|"
_SAMPLED_LINES = 1000
# What spreadsheets and web pages leave around a phrase, invisible marks included.
_EDGES = ' \t\xa0,;"“”„«»\ufeff\u200b\u200e\u200f\u202a\u202b\u202c\u2066\u2067\u2069'
_BULLET = re.compile(r"\A[-*•·–]\s+")
_NUMBERING = re.compile(r"\A\d+[.)]\s+")
_JSON = re.compile(r'[\[{]\s*([{"]|$)')
_HEADINGS = ("name", "names", "phrase", "pattern", "term", "text", "word", "entity")

Row = tuple[int, list[str]]


class Entry(NamedTuple):
    line: int
    phrase: str
    kind: str = ""


def read_entries(path: Path) -> list[Entry]:
    lines = _filled_lines(path)
    if lines and _JSON.match(lines[0][1].strip()):
        return _pattern_entries(lines, path)
    sample = [line for _, line in lines[:_SAMPLED_LINES]]
    entries = [Entry(*line) for line in lines]
    for delimiter in _DELIMITERS:
        if _most([len(_cells(line, delimiter)) > 1 for line in sample]):
            rows = [(number, _cells(line, delimiter)) for number, line in lines]
            entries = _table_entries(rows, path)
            break
    entries = _without_marks(entries)
    has_heading = len(entries) > 1 and entries[0].phrase.casefold() in _HEADINGS
    return entries[has_heading:]


def _filled_lines(path: Path) -> list[tuple[int, str]]:
    try:
        lines = path.expanduser().read_text("utf-8-sig", "replace").splitlines()
    except OSError as error:
        raise InputError(
            f"cannot read this word list ({error.strerror}).", path
        ) from error
    for number, line in enumerate(lines, 1):
        if "\ufffd" in line or "\0" in line:
            raise InputError(
                "this word list is not in UTF-8. Save it in that encoding.",
                path,
                number,
            )
    return [each for each in enumerate(lines, 1) if each[1].strip(_EDGES)]


def _pattern_entries(lines: Sequence[tuple[int, str]], path: Path) -> list[Entry]:
    entries, kinds = [], set()
    for number, line in lines:
        try:
            record = json.loads(line.lstrip("\ufeff"))
            entries.append(Entry(number, _words(record["pattern"]), record["label"]))
            kinds.add(record["label"])
        except (ValueError, TypeError, KeyError, RecursionError):
            raise InputError(
                'expected a line such as {"label": "LOC", "pattern": "Oslo"}. A '
                "pattern's tokens may give only their ORTH, TEXT or LOWER.",
                path,
                number,
            ) from None
        if len(kinds) > MOST_KINDS:
            problem = f"a word list has at most {MOST_KINDS} labels."
            raise InputError(problem, path, number)
    return entries


def _words(pattern: str | list[dict[str, str]]) -> str:
    if isinstance(pattern, str):
        return pattern
    words = []
    for token in pattern:
        [(attribute, word)] = dict(token).items()
        if attribute.upper() not in ("ORTH", "TEXT", "LOWER"):
            raise KeyError(attribute)
        words.append(word)
    return " ".join(words)


def _cells(line: str, delimiter: str) -> list[str]:
    """A line at a time, so that a stray quote cannot swallow the rest of the file."""
    readable = line[: csv.field_size_limit()].rstrip(f" {delimiter}")
    (cells,) = csv.reader([readable], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _table_entries(rows: Sequence[Row], path: Path) -> list[Entry]:
    """Phrases are the most varied column, and their kind is what the others repeat."""
    [(width, _)] = Counter(len(cells) for _, cells in rows).most_common(1)
    for line, cells in rows:
        if len(cells) > width:
            raise InputError(
                f"this row has {len(cells)} cells, and most have {width}. Put a phrase "
                "in quotes if it holds the separator.",
                path,
                line,
            )
    padded = (cells + [""] * (width - len(cells)) for _, cells in rows)
    # Columns of numbers are ids, counts or coordinates.
    columns = [
        column
        for column in zip(*padded, strict=True)
        if _most([any(map(str.isalpha, cell)) for cell in column])
    ]
    if columns:
        phrases, *others = sorted(columns, key=lambda column: -len(set(column)))
        kinds = [" ".join(c[i] for c in others).casefold() for i in range(len(rows))]
        most_kinds = min(MOST_KINDS, (len(set(phrases)) + 1) // 2)
        if not others or (len(rows) > 1 and len(set(kinds)) <= most_kinds):
            return list(map(Entry, (line for line, _ in rows), phrases, kinds))
    raise InputError(
        "it is not clear which of these columns has the phrases. A word list has one "
        f"phrase a line, alone or beside one of at most {MOST_KINDS} labels. Put a "
        "phrase in quotes if it holds the separator.",
        path,
        next(line for line, cells in rows if len(cells) == width),
    )


def _without_marks(entries: Sequence[Entry]) -> list[Entry]:
    phrases = [_BULLET.sub("", entry.phrase.strip(_EDGES)) for entry in entries]
    # In a list that is not numbered, "1. FC Köln" is a name.
    if len(phrases) > 1 and _most([bool(_NUMBERING.match(p)) for p in phrases]):
        phrases = [_NUMBERING.sub("", phrase) for phrase in phrases]
    return [
        Entry(entry.line, phrase.strip(_EDGES), entry.kind)
        for entry, phrase in zip(entries, phrases, strict=True)
    ]


def _most(tests: Sequence[bool]) -> bool:
    return 2 * sum(tests) > len(tests)
