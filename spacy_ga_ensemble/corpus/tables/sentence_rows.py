"""Tables with a whole sentence in each row, as data frames and tools export them."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from spacy_ga_ensemble.corpus.layouts import read_records
from spacy_ga_ensemble.corpus.records import Record
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tables.header import (
    chosen_column,
    columns_for,
    find_header,
    report_title,
)
from spacy_ga_ensemble.corpus.tables.rows import Row
from spacy_ga_ensemble.corpus.tables.sentences import read_table
from spacy_ga_ensemble.corpus.tag_spelling import is_number, looks_like_tag

_SAMPLED_ROWS = 100
# An item of a list as Python or numpy prints it. numpy puts no commas between.
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+""")


def read_any_table(rows: Iterator[Row], source: SourceFile) -> Iterable[Record]:
    sample = list(islice(rows, _SAMPLED_ROWS))
    rows = chain(sample, rows)
    header_line, header = find_header(sample, source) or (0, [])
    word, tag = (_column(role, header, source) for role in ("word", "tag"))
    if word is None or tag is None:
        return read_table(rows, source)
    tags = [row[tag] for line, row in sample if line > header_line and len(row) > tag]
    if 2 * sum(map(_holds_many, tags)) <= len(tags):
        return read_table(rows, source)
    report_title(sample, header_line, source)
    body = (row for row in rows if row[0] > header_line and row[1] not in ([], header))
    records = (_record(row, word, tag, source) for row in body)
    return read_records(records, replace(source, columns={}))


def _column(role: str, header: list[str], source: SourceFile) -> int | None:
    if header and role in source.columns:
        return chosen_column(role, header, len(header), source)
    return next(iter(columns_for(role, header)), None)


def _holds_many(cell: str) -> bool:
    tags = cell.split()
    is_run = len(tags) > 1 and all(looks_like_tag(t) or is_number(t) for t in tags)
    return is_run or cell.startswith("[")


def _record(row: Row, word: int, tag: int, source: SourceFile) -> tuple[int, Any]:
    line, cells = row
    text, tags = (cells[i] if i < len(cells) else "" for i in (word, tag))
    try:
        labels = _items(tags)
        if not labels or isinstance(labels[0], dict | list):
            is_list = text.startswith("[") and text.endswith("]")
            if not is_list or labels:
                return line, {"text": text, "spans": labels}
        words = _items(text) if tags.startswith("[") else text.split()
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise source.error(f"cannot read the lists in {quoted(cells)}.", line) from None
    return line, {"tokens": words, "tags": labels}


def _items(cell: str) -> list[Any]:
    if not (cell.startswith("[") and cell.endswith("]")):
        return cell.split()
    try:
        return list(json.loads(cell))
    except json.JSONDecodeError:
        if re.match(r"\[\s*[\[({]", cell):  # spans, as Python prints them
            spans = ast.literal_eval(cell)
            return [list(s) if isinstance(s, tuple) else s for s in spans]
        if _ITEM.sub("", cell[1:-1]).strip(", \n"):
            return cell.split()
        return [ast.literal_eval(item) for item in _ITEM.findall(cell)]
