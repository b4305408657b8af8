"""Unlabelled text that comes in rows: a spreadsheet, or by mistake a labelled file."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from spacy_ga_ensemble.core.delimiters import find_delimiter
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tables.header import column_named
from spacy_ga_ensemble.corpus.tables.rows import trimmed
from spacy_ga_ensemble.corpus.tag_spelling import looks_like_tag

TABLE_SUFFIXES = (".csv", ".tsv")

_TEXT_COLUMNS = ("text", "sentence", "content", "body")
_SEARCHED_LINES = 20
_CELL_BREAK = re.compile(r"[\s,;]+")

Line = tuple[int, str]


def table_texts(lines: Iterator[Line], source: SourceFile) -> Iterator[str]:
    """The cells of the column of text, a row at a time."""
    header_line, delimiter, header, column = _header(lines, source)
    rest = (line for _, line in lines)
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True)
    line = header_line + 1
    try:
        for cells in map(trimmed, reader):
            if len(cells) > len(header):
                raise source.error(
                    f"this row has {len(cells)} cells, and the header {len(header)}. "
                    "Put a text in quotes if it holds the separator.",
                    line,
                )
            yield from cells[column : column + 1]
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        problem = f"not valid CSV: {error}. Is a quote left open?"
        raise source.error(problem, line) from None


def refuse_tagged_tokens(head: Sequence[Line], source: SourceFile) -> None:
    """Or their tags would be taken for words."""
    filled = [(n, line.strip()) for n, line in head if line.strip() and line[0] != "#"]
    rows = [_CELL_BREAK.split(line) for _, line in filled]
    tags = [row[-1] for row in rows if len(row) > 1 and looks_like_tag(row[-1])]
    is_tagged = "O" in tags and len(tags) > max(0.8 * len(rows), 2)
    if filled and (is_tagged or source.suffix == ".conllu"):
        raise source.error(
            "this has a token and its tags on each line. Give running text, or JSONL "
            'with a "text" field.',
            filled[0][0],
        )


def _header(
    lines: Iterator[Line], source: SourceFile
) -> tuple[int, str, list[str], int]:
    for number, line in islice(lines, _SEARCHED_LINES):
        # A header of one name gets the tab, so that commas below it stay text.
        delimiter = find_delimiter([line]) or "\t"
        cells = line.split(delimiter)
        for name in _TEXT_COLUMNS:
            if (column := column_named(name, cells)) is not None:
                return number, delimiter, cells, column
    raise source.error(
        'a table needs a header that names one column "text". If this is plain text, '
        "end its name in .txt.",
        1,
    )
