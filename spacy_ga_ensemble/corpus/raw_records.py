"""Unlabelled text in JSON records."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

from spacy_ga_ensemble.corpus.json_values import json_records
from spacy_ga_ensemble.corpus.names import column_named
from spacy_ga_ensemble.corpus.raw_lines import Lines, NotRunningText
from spacy_ga_ensemble.corpus.raw_tables import TEXT_NAMES, Row
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.source import SourceFile


def json_rows(
    lines: Lines, source: SourceFile, text_column: str | None
) -> tuple[str, Iterator[Row]]:
    """The name of the text's field, which the first record decides, and the rows."""
    rows = _records(lines, source)
    if (first := next(rows, None)) is None:
        return "text", rows
    line, fields = first
    for name in TEXT_NAMES if text_column is None else [text_column]:
        key = field_named(name, fields)
        if key is not None and not isinstance(fields[key], list | dict):
            return key, chain([first], rows)
    raise NotRunningText(
        f'expected a record with "{text_column or "text"}", and this has the fields '
        f"{quoted(list(fields))}. Name the text's with --text-column.",
        source.path,
        line,
    )


def field_named(name: str, fields: dict[str, Any]) -> str | None:
    """As it is spelled in this record."""
    if name in fields:
        return name
    column = column_named(name, list(fields))
    return None if column is None else list(fields)[column]


def text_of(value: Any) -> str | None:
    """None for what cannot be a text. pandas writes an empty cell as null or NaN."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return None if isinstance(value, list | dict | bytes) else str(value)


def _records(lines: Lines, source: SourceFile) -> Iterator[Row]:
    start = lines.head[0][1].strip()
    is_one_a_line = (start[0], start[-1]) in (("{", "}"), ('"', '"'))
    for first_line, content in lines if is_one_a_line else [(1, _whole(lines, source))]:
        for line, value in json_records(content, source.path, first_line):
            match value:
                case None:
                    continue
                case str():
                    yield line, {"text": value}
                case [*texts] if all(isinstance(text, str) for text in texts):
                    yield from ((line, {"text": text}) for text in texts)
                case [str(text), dict(annotations)]:  # spaCy's training pairs
                    yield line, {**annotations, "text": text}
                case {"data": dict(data)} if "text" not in value:  # Label Studio's
                    yield line, {"id": value.get("id"), **data}
                case dict():
                    yield line, value
                case _:
                    problem = f'expected a record with "text", not {quoted(value)}.'
                    raise source.error(problem, line)


def _whole(lines: Lines, source: SourceFile) -> str:
    return source.text if source.path.is_file() else lines.whole()
