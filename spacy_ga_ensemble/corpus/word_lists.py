"""Reading a word list: bare phrases, a table of them, or a ruler's patterns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.corpus.delimited import EXCEL_HINT, find_delimiter, split_line
from spacy_ga_ensemble.corpus.input_file import InputFile, Line
from spacy_ga_ensemble.corpus.json_values import json_records

MOST_KINDS = 64

_SAMPLED_LINES = 1000
# What spreadsheets and web pages leave around a phrase, invisible marks included.
_EDGES = ' \t\xa0,;"“”„«»\ufeff\u200b\u200e\u200f\u202a\u202b\u202c\u2066\u2067\u2069'
_BULLET = re.compile(r"\A[-*•·–]\s+")
_NUMBERING = re.compile(r"\A\d+[.)]\s+")
_JSON = re.compile(r'[\[{]\s*([{"]|$)')
_IN_SINGLE_QUOTES = re.compile(r"\A['‘](.+)['’]\Z")
# Only the usual labels, since names such as "FC Porto" and "Paris (TX)" look alike.
_LABEL = r"(?P<kind>PER|PERSON|LOC|LOCATION|ORG|ORGANI[SZ]ATION|GPE|MISC|DATE|PRODUCT)"
_LABELLED = (
    re.compile(rf"{_LABEL}:? +(?P<phrase>[^\s,;|=-].*)"),
    re.compile(rf"(?P<phrase>.*[^\s,;|:=-])(?::| -| =)? \(?{_LABEL}\)?"),
)
_IDENTIFIER = re.compile(r"[A-Za-z]{1,8}[:_-]?[A-Z]?\d{2,}|https?://\S+")
# A comment or a Markdown heading, a code fence, and a rule. "#oslo" is a name.
_NO_PHRASE = re.compile(
    r"(#+|//)(\s|[^\W\d]\S*\s[^\t,;|]*$).*|(```|~~~).*|[-=_*#|:+\s]+"
)
_PHRASE_HEADING = re.compile(
    r"(entity[ _]?)?(name|phrase|pattern|term|text|word)s?|entity|entities"
    r"|(full|display|staff|employee|customer|client|patient|company)[ _]?names?",
    re.I,
)
# Beside either of the two, a plain "name" is the other.
_PART_HEADINGS = (
    re.compile(r"(last|family|sur)[ _-]?names?|last|nachname|apellidos?", re.I),
    re.compile(r"(first|given|fore)[ _-]?names?|first|vorname|pr[eé]nom", re.I),
)
_PLAIN_HEADING = re.compile(r"names?|nom|nombre", re.I)
# As in "Okafor, Maria", and unlike "Oslo, LOC".
_INVERTED = re.compile(r"[^,;|\t]+, (?![A-Z]{3,}\s*$)[^,;|\t]+|[A-Z' -]+, [A-Z' -]+")
_KIND_HEADING = re.compile(r"(entity[ _]?)?(label|type|tag|kind|class|category)", re.I)
# A title may take this many lines.
_TITLE_LINES = 5

Row = tuple[int, list[str]]
Columns = dict[int, tuple[str, ...]]


class Entry(NamedTuple):
    line: int
    phrase: str
    kind: str = ""


def read_entries(file: Path | InputFile, *, as_names: bool = False) -> list[Entry]:
    """The phrases of a UTF-8 file, each with its line and any label.

    as_names: where in doubt, keep a line and all of it, since each must be found.
    """
    source = InputFile(file.expanduser()) if isinstance(file, Path) else file
    path = source.path
    lines = [line for line in _filled_lines(source) if not _is_markup(line[1])]
    if lines and _JSON.match(lines[0][1].strip()):
        return _json_entries(lines, path)
    if beside := _labelled_lines(lines):
        return _without_marks(beside)
    sample = [line for _, line in lines[:_SAMPLED_LINES]]
    delimiter = find_delimiter(sample)
    rows: Sequence[Row] = [
        (number, _cells(line, delimiter) if delimiter else [line])
        for number, line in lines
        if not EXCEL_HINT.fullmatch(line)
    ]
    has_title = _is_set_apart(rows) and (
        not as_names or any(map(_PHRASE_HEADING.fullmatch, rows[1][1]))
    )
    header, rows = _split_at_header(rows[has_title:])
    is_table = _most([len(cells) > 1 for _, cells in rows])
    if as_names and (is_table or _name_parts(header)):
        named = [i for i, name in enumerate(header) if _PHRASE_HEADING.fullmatch(name)]
        fits = all(len(cells) <= len(header) for _, cells in rows)
        if fits and (parts := _name_parts(header)):
            rows, is_table = [(n, [_joined(cells, parts)]) for n, cells in rows], False
        elif fits and len(named) == 1 and not any(map(_KIND_HEADING.fullmatch, header)):
            names = ((n, cells[named[0] :][:1]) for n, cells in rows)
            rows, is_table = [(n, name) for n, name in names if any(name)], False
        elif len(header) < 2 <= len(sample):
            is_table = not _most([bool(_INVERTED.fullmatch(s)) for s in sample])
    if is_table:
        return _without_marks(_table_entries(rows, header, path))
    whole = dict(lines) if delimiter else {}
    entries = [Entry(n, cells[0] if len(cells) == 1 else whole[n]) for n, cells in rows]
    del lines, rows  # which take more memory than the entries
    return _without_marks(entries)


def _name_parts(header: Sequence[str]) -> list[int]:
    """The columns of last and first names, if it has both."""
    last, first, plain = (
        [i for i, name in enumerate(header) if heading.fullmatch(name)]
        for heading in (*_PART_HEADINGS, _PLAIN_HEADING)
    )
    parts = (last or plain)[:1] + (first or plain)[:1]
    return parts if len(set(parts)) == 2 else []


def _joined(cells: Sequence[str], parts: Sequence[int]) -> str:
    """As "Okafor, Maria", unless one cell has it all."""
    last, first = ("".join(cells[i : i + 1]) for i in parts)
    short, long = sorted([last, first], key=len)
    return long if set(short.split()) < set(long.split()) else f"{last}, {first}"


def _is_markup(line: str) -> bool:
    return _NO_PHRASE.fullmatch(line.strip(_EDGES)) is not None


def _is_set_apart(rows: Sequence[Row]) -> bool:
    """Whether the first row is a title: words with the only blank line below them."""
    steps = [below[0] - above[0] for above, below in pairwise(rows[:_SAMPLED_LINES])]
    if len(steps) < 3 or len(rows[0][1]) > 1 or " " not in rows[0][1][0].strip():
        return False
    return steps[0] > 1 == max(steps[1:])


def _split_at_header(rows: Sequence[Row]) -> tuple[list[str], Sequence[Row]]:
    """The names of the columns, if any, and the rows below them and any title."""
    for index, (_, cells) in enumerate(rows[: min(_TITLE_LINES, len(rows) - 1)]):
        names = [cell.strip(_EDGES + "*") for cell in cells]
        # Further down a bare list, "Word" is a name unless a title stands above it.
        below_title = all(_is_title(above, len(cells)) for _, above in rows[:index])
        is_named = any(map(_PHRASE_HEADING.fullmatch, names)) or _name_parts(names)
        if below_title and (
            is_named or names == ["", "0"] or _stands_out(names, rows[index + 1 :])
        ):
            # Lists that were joined end to end repeat it.
            return names, [row for row in rows[index:] if row[1] != cells]
    top = rows[: min(_TITLE_LINES, len(rows) - 1)]
    is_table = _most([len(cells) > 1 for _, cells in rows[len(top) // 2 :]])
    titles = takewhile(
        lambda row: len(row[1]) == 1 and (is_table or row[1][0].rstrip()[-1:] == ":"),
        top,
    )
    return [], rows[len(list(titles)) :]


def _stands_out(names: Sequence[str], below: Sequence[Row]) -> bool:
    """Whether plain words stand above labels in capitals, or above identifiers."""
    rows = [cells for _, cells in below[:_SAMPLED_LINES]]
    if len(names) < 2 or len(rows) < 3:
        return False
    if names[0].isalpha() and all(_IDENTIFIER.fullmatch(row[0]) for row in rows):
        return True
    labels = [row[-1] for row in rows]
    is_name = names[-1][1:].islower() and names[-1].upper() not in labels
    return is_name and all(map(str.isupper, labels))


def _labelled_lines(lines: Sequence[Line]) -> list[Entry]:
    """Such as "LOC Oslo" or "Oslo (LOC)", if every line has that form."""
    for pattern in _LABELLED:
        found = (pattern.fullmatch(line.strip(_EDGES)) for _, line in lines)
        if len(matches := list(takewhile(bool, found))) == len(lines):
            pairs = zip(lines, filter(None, matches), strict=True)
            return [Entry(n, m["phrase"], m["kind"].casefold()) for (n, _), m in pairs]
    return []


def _is_title(cells: Sequence[str], width: int) -> bool:
    return len(cells) < width or len(cells[0].split()) > 2


def _filled_lines(source: InputFile) -> list[Line]:
    path = source.path
    try:
        lines = source.text.splitlines()
    except OSError as error:
        raise InputError(
            f"cannot read this word list ({error.strerror}).", path
        ) from error
    for number, line in enumerate(lines, 1):
        if "\ufffd" in line or "\0" in line:
            problem = "this word list was damaged on its way to UTF-8. Save it again."
            raise InputError(problem, path, number)
    return [each for each in enumerate(lines, 1) if each[1].strip(_EDGES)]


def _json_entries(lines: Sequence[Line], path: Path) -> list[Entry]:
    """From a value on each line, or one in all."""
    filled = dict(lines)
    text = "\n".join(filled.get(number, "") for number in range(1, max(filled) + 1))
    entries, kinds = [], set[str]()
    for number, value in json_records(text, path, split_lists=False):
        try:
            found = [Entry(number, *pair) for pair in _listed(value, "")]
        except (ValueError, TypeError, KeyError):
            raise InputError(
                'expected a line such as {"label": "LOC", "pattern": "Oslo"}, or a '
                "JSON list of phrases. A pattern's tokens may give only their ORTH, "
                "TEXT or LOWER.",
                path,
                number,
            ) from None
        entries += found
        kinds.update(entry.kind for entry in found)
        if len(kinds) > MOST_KINDS:
            problem = f"a word list has at most {MOST_KINDS} labels."
            raise InputError(problem, path, number)
    return entries


def _listed(value: object, kind: str) -> Iterator[tuple[str, str]]:
    """Each phrase with its label."""
    match value:
        case str():
            yield value, kind
        case [str(phrase), str(label)] if not kind and re.fullmatch(_LABEL, label):
            yield phrase, label
        case list():
            for item in value:
                yield from _listed(item, kind)
        case dict() if labels := list(filter(_KIND_HEADING.fullmatch, value)):
            [name, *_] = {"pattern"} & value.keys() or filter(
                _PHRASE_HEADING.fullmatch, value
            )
            if not isinstance(own := value.get("label", value[labels[0]]), str):
                raise TypeError
            yield _words(value[name]), own
        case dict() if all(isinstance(item, list) for item in value.values()):
            for label, phrases in value.items():
                yield from _listed(phrases, label)
        case dict() if all(str.isupper(label) for label in value.values()):
            yield from value.items()
        case _:
            raise TypeError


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
    readable = line.rstrip(f" {delimiter}")
    if delimiter == "|":  # as in a Markdown table
        readable = readable.lstrip("| ")
    cells = split_line(readable, delimiter, skips_spaces=True)
    return [cell.strip() for cell in cells] or [""]


def _table_entries(
    rows: Sequence[Row], header: Sequence[str], path: Path
) -> list[Entry]:
    [(width, _)] = Counter(len(cells) for _, cells in rows).most_common(1)
    width = max(width, len(header))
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
    columns = {
        index: column
        for index, column in enumerate(zip(*padded, strict=True))
        if _most([any(map(str.isalpha, cell)) for cell in column if cell] or [False])
    }
    others = {
        index: column
        for index, column in columns.items()
        if not _most([bool(_IDENTIFIER.fullmatch(cell)) for cell in column])
    }
    # Beside labels alone, codes such as AB123 are the phrases.
    if any(4 * len(set(column)) > 3 * len(rows) > 6 for column in others.values()):
        columns = others
    if chosen := _named_columns(header, columns) or _guessed_columns(columns):
        phrases, *labels = (columns[index] for index in chosen)
        kinds = [" ".join(c[i] for c in labels).casefold() for i in range(len(rows))]
        if len(set(kinds)) <= MOST_KINDS:
            entries = map(Entry, (line for line, _ in rows), phrases, kinds)
            return [entry for entry in entries if entry.phrase]
    raise InputError(
        "it is not clear which of these columns has the phrases. A word list has one "
        f"phrase a line, alone or beside one of at most {MOST_KINDS} labels. Put a "
        "phrase in quotes if it holds the separator, or head its column `name`.",
        path,
        next(line for line, cells in rows if len(cells) > 1),
    )


def _named_columns(header: Sequence[str], columns: Columns) -> list[int]:
    """The column of phrases and then that of their labels, if the header has both."""
    found = [
        [i for i, name in enumerate(header) if i in columns and heading.fullmatch(name)]
        for heading in (_PHRASE_HEADING, _KIND_HEADING)
    ]
    return [each[0] for each in found] if all(found) else []


def _guessed_columns(columns: Columns) -> list[int]:
    """Phrases are the most varied column. Labels repeat, or else are in capitals."""

    def is_capitals(index: int) -> bool:
        return all(len(cell) > 2 and cell.isupper() for cell in columns[index])

    order = sorted(columns, key=lambda i: (-len(set(columns[i])), is_capitals(i)))
    if len(order) < 2:
        return order
    phrases, others = columns[order[0]], order[1:]
    kinds = {
        " ".join(k).casefold() for k in zip(*(columns[i] for i in others), strict=True)
    }
    repeat = len(phrases) > 1 and 2 * len(kinds) <= len(set(phrases)) + 1
    stand_out = all(map(is_capitals, others)) and not is_capitals(order[0])
    return order if repeat or stand_out else []


def _without_marks(entries: Sequence[Entry]) -> list[Entry]:
    phrases = [_BULLET.sub("", entry.phrase.strip(_EDGES)) for entry in entries]
    # In a list that is not numbered, "1. FC Köln" is a name.
    if len(phrases) > 1 and _most([bool(_NUMBERING.match(p)) for p in phrases]):
        phrases = [_NUMBERING.sub("", phrase) for phrase in phrases]
    bare = (_IN_SINGLE_QUOTES.sub(r"\1", phrase.strip(_EDGES)) for phrase in phrases)
    return [
        entry if phrase == entry.phrase else entry._replace(phrase=phrase)
        for entry, phrase in zip(entries, bare, strict=True)
    ]


def _most(tests: Sequence[bool]) -> bool:
    return 2 * sum(tests) > len(tests)
