"""Unlabelled text that comes in rows: the lines of a table, or JSON records.

Only a file's start is looked at here, to find the column or field that has the text.
The rows follow as a stream.
"""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from spacy_ga_ensemble.core.errors import InputError, option
from spacy_ga_ensemble.corpus.delimited import (
    EXCEL_HINT,
    csv_rows,
    find_delimiter,
    split_line,
)
from spacy_ga_ensemble.corpus.formats.binary import data_sheets
from spacy_ga_ensemble.corpus.input_file import InputFile, Line
from spacy_ga_ensemble.corpus.json_values import json_records
from spacy_ga_ensemble.corpus.names import (
    column_named,
    columns_for,
    field_named,
    names_for,
)
from spacy_ga_ensemble.corpus.records import quoted
from spacy_ga_ensemble.corpus.tables.rows import TITLE

Row = tuple[int, dict[str, Any]]  # its first line, and its values by name

TOKEN_ROWS = (
    "this has a token and its tags on each line. Give running text, or JSONL with a "
    '"text" field.'
)

_TEXT_NAMES = ("text", "sentence", "content", "body")
_WORD_NAMES = ("word", "token")
_PARTS_OF_A_TEXT = ("tokens", "spans", "other spans")
_LONGEST_HEADER = 100_000


class TextReading(NamedTuple):
    """How a file that was given as unlabelled text is to be read."""

    rows: Iterable[Row] | None = None  # None for running text
    text_name: str = "text"  # the column or field of the rows that has their text
    is_corpus: bool = False  # the reader of corpora can give its words
    refusal: InputError | None = None  # why it cannot be read as raw text


def table_reading(
    head: Sequence[Line], lines: Iterable[Line], source: InputFile, asked: str | None
) -> TextReading:
    """Find the header in `head`, the first filled ones of all the `lines`.

    asked: the name or number of the column of text, if the user gave one.
    """
    if asked is not None and asked.isdecimal():
        return _by_number(head, lines, source, int(asked))
    head = [line for line in head if not EXCEL_HINT.fullmatch(line[1].strip())] or head
    widest: list[str] = []
    widest_line = head[0][0]
    for place, (number, line) in enumerate(head):
        delimiter, cells = _split(line)
        # A title is narrower than the header. Any other row above it would be lost.
        if _width(cells) <= _width(widest) and _width(widest) > 1:
            continue
        named = (column_named(x, cells) for x in _text_names(asked))
        if (column := next((x for x in named if x is not None), None)) is not None:
            if asked is None and _holds_tokens(cells, column, head[place + 1 :]):
                refusal = source.error(TOKEN_ROWS, number)
                return TextReading(is_corpus=True, refusal=refusal)
            for title_line, title in head[:place]:
                if _width(_split(title)[1]):
                    source.repair(TITLE, title_line, quoted(title.strip()))
            below = (line for line in lines if line[0] > number)
            rows = _table_rows(below, delimiter, cells, source)
            return TextReading(rows, _distinct(cells)[column])
        if _width(cells) > _width(widest):
            widest_line, widest = number, cells
    names = quoted([cell.strip() for cell in widest])
    if asked is not None:
        problem = f"{option('text_column', asked)} names no column. The header is"
        raise source.error(f"{problem} {names}.", widest_line)
    refusal = source.error(
        f'a table needs a header that names one column "text", and this has {names}. '
        f"Rename it, or give its name or number to {option('text_column')} if the "
        "command has that. If this is plain text, end its name in .txt.",
        widest_line,
    )
    return TextReading(is_corpus=bool(columns_for("word", widest)), refusal=refusal)


def starts_with_header(head: Sequence[Line]) -> bool:
    """For a table in a pipe or a .txt file. Prose has spaces after its commas."""
    cells = _split(head[0][1])[1] if head else []
    is_prose = any(cell.startswith(" ") for cell in cells)
    return len(cells) > 1 and not is_prose and "text" in map(str.lower, cells)


def sheet_lines(source: InputFile) -> Iterator[Line]:
    """A workbook as TSV. A row keeps its number, whatever line breaks it holds."""
    for rows in data_sheets(source):
        width = max(len(cells) for _, cells in rows)
        for number, cells in rows:
            if cells:
                line = io.StringIO()
                csv.writer(line, "excel-tab").writerow(
                    cells + [""] * (width - len(cells))
                )
                yield number, line.getvalue()


def _by_number(
    head: Sequence[Line], lines: Iterable[Line], source: InputFile, column: int
) -> TextReading:
    """The first row is a header only if it has a usual name."""
    delimiter = find_delimiter([line for _, line in head], share=0.9) or "\t"
    number, cells = next(csv_rows(head, delimiter, source, text_width=0))
    if not 1 <= column <= len(cells):
        problem = f"{option('text_column', column)} is not among the columns"
        raise source.error(f"{problem}, 1 to {len(cells)}.", number)
    if all(column_named(name, cells) is None for name in ("id", *_TEXT_NAMES)):
        number, cells = 0, [""] * len(cells)
    rows = _table_rows((x for x in lines if x[0] > number), delimiter, cells, source)
    return TextReading(rows, _distinct(cells)[column - 1])


def _table_rows(
    lines: Iterable[Line], delimiter: str, header: list[str], source: InputFile
) -> Iterator[Row]:
    names, width = _distinct(header), len(header)
    # People who type `id, text` put a space after the commas below it too.
    is_spaced = any(cell.startswith(" ") for cell in header[1:])
    for line, cells in csv_rows(
        lines, delimiter, source, text_width=width, keeps_spaces=not is_spaced
    ):
        if any(cell.strip() for cell in cells[width:]):
            raise source.error(
                f"this row has {len(cells)} cells, and the header {width}. "
                "Put a text in quotes if it holds the separator.",
                line,
            )
        # With one column, a row that is not a blank line holds a text, if an empty one.
        if cells and (width == 1 or (_width(cells) and cells != header)):
            yield line, dict(zip(names, cells + [""] * width, strict=False))


def _text_names(asked: str | None) -> Sequence[str]:
    return _TEXT_NAMES if asked is None else [asked]


def _holds_tokens(header: Sequence[str], column: int, below: Sequence[Line]) -> bool:
    """Beside a column of words, `Sentence` holds ids such as `Sentence: 1`."""
    rows = (_split(line)[1] for _, line in below)
    cells = (row[column] for row in rows if len(row) > column)
    has_words = any(column_named(name, header) is not None for name in _WORD_NAMES)
    return has_words and all(len(cell.split()) <= 2 for cell in cells)


def _width(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _distinct(header: Sequence[str]) -> list[str]:
    """A column with no name, or with an earlier one's, goes by its number."""
    names: dict[str, None] = {}
    for number, name in enumerate(map(str.strip, header), 1):
        while not name or name in names:
            name = f"{name or 'column'}_{number}"
        names[name] = None
    return list(names)


def _split(line: str) -> tuple[str, list[str]]:
    """One line's delimiter and cells, for telling a header."""
    # A header of one name gets the tab, so that commas below it stay text.
    delimiter = find_delimiter([line]) or "\t"
    cells = split_line(line[:_LONGEST_HEADER], delimiter)
    return delimiter, [cell.replace('"', "") for cell in cells]


def records_reading(
    values: Iterable[tuple[int, Any]], source: InputFile, asked: str | None
) -> TextReading:
    """Find the field of the text, which the first record decides.

    asked: its name, if the user gave one.
    """
    source.reading.format, values = "json", iter(values)
    first = list(islice(values, 1))
    for line, value in first:
        if isinstance(value, list) and _records_in(value) is None:  # as of tagged words
            return TextReading(is_corpus=True, refusal=_no_record(value, source, line))
    names, rows = _text_names(asked), _records(chain(first, values), source)
    start = list(islice(rows, 2))
    if not start:
        return TextReading([])
    line, fields = start[0]
    if len(start) == 1:
        start = [(line, record) for record in _unwrapped(fields, names)]
        fields = start[0][1]
    if (name := _text_field(fields, names)) is not None:
        return TextReading(chain(start, rows), name)
    refusal = source.error(
        f'expected a record with "{names[0]}", and this has the fields '
        f"{quoted(list(fields))}. Rename the text's, or name it with "
        f"{option('text_column')} if the command has that.",
        line,
    )
    # Only nested values can hold a corpus's tokens or paragraphs.
    is_nested = any(isinstance(value, list | dict) for value in fields.values())
    return TextReading(is_corpus=is_nested and asked is None, refusal=refusal)


def json_values(source: InputFile) -> Iterator[tuple[int, Any]]:
    """JSONL is streamed, and any other JSON is read whole."""
    for line, content in source.stream() if is_jsonl(source) else [(1, source.text)]:
        yield from json_records(content, source.path, line)


def is_jsonl(source: InputFile) -> bool:
    start = source.first_lines[0][1].strip()
    return (start[0], start[-1]) in (("{", "}"), ('"', '"'))


def as_json(rows: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """The rows of a typed table, with strings for what the output could not hold."""
    return enumerate((json.loads(json.dumps(row, default=str)) for row in rows), 1)


def _records(values: Iterable[tuple[int, Any]], source: InputFile) -> Iterator[Row]:
    for line, value in values:
        if (records := _records_in(value)) is None:
            raise _no_record(value, source, line)
        yield from ((line, record) for record in records)


def _records_in(value: Any) -> list[dict[str, Any]] | None:
    match value:
        case None:
            return []
        case str():
            return [{"text": value}]
        case [*texts] if all(isinstance(text, str) for text in texts):
            return [{"text": text} for text in texts]
        case [str(text), dict(annotations)]:  # spaCy's training pairs
            return [{**annotations, "text": text}]
        case {"data": dict(data), **rest} if "text" not in rest:  # Label Studio's
            return [{"id": None, **rest, **data}]
    return [value] if isinstance(value, dict) else None


def _no_record(value: Any, source: InputFile, line: int) -> InputError:
    return source.error(f'expected a record with "text", not {quoted(value)}.', line)


def _text_field(fields: dict[str, Any], names: Sequence[str]) -> str | None:
    keys = (field_named(name, fields) for name in names)
    found = (key for key in keys if key is not None)
    return next((k for k in found if not isinstance(fields[k], list | dict)), None)


def _unwrapped(fields: dict[str, Any], names: Sequence[str]) -> list[dict[str, Any]]:
    """The records under one key, as an API gives them, or by column, as pandas does."""
    if _text_field(fields, names) is not None:
        return [fields]
    # A text's tokens and entities also have a "text".
    parts = {name for role in _PARTS_OF_A_TEXT for name in names_for(role, fields)}
    lists = [
        value
        for name, value in fields.items()
        if isinstance(value, list) and name not in parts
    ]
    first = next(iter(fields.values()), None)
    if isinstance(first, dict) and all(
        isinstance(column, dict) and column.keys() == first.keys()
        for column in fields.values()
    ):
        lists = [[{name: fields[name][row] for name in fields} for row in first]]
    found = [
        rows
        for rows in lists
        if rows
        and all(isinstance(row, dict) for row in rows)
        and _text_field(rows[0], names) is not None
    ]
    return found[0] if len(found) == 1 else [fields]
