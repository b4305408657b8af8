"""One way from the rows or values of any file to its records.

Rows of cells and records of named values can each hold one token or a whole text.
This module tells which, so that every layout is read from every kind of file.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from spacy_ga_ensemble.corpus.json_values import whole_characters
from spacy_ga_ensemble.corpus.layouts import Fields, Numbered, read_records
from spacy_ga_ensemble.corpus.layouts.answers import with_their_texts
from spacy_ga_ensemble.corpus.layouts.label_studio import is_task, latest_of_each_task
from spacy_ga_ensemble.corpus.layouts.shapes import records_in, with_plain_values
from spacy_ga_ensemble.corpus.layouts.span_rows import (
    holds_span_rows,
    read_renamed_rows,
    read_span_rows,
    span_fields,
)
from spacy_ga_ensemble.corpus.layouts.survey import (
    label_fields,
    marked_field,
    tags_field,
    with_found_fields,
)
from spacy_ga_ensemble.corpus.markup import marked_passages
from spacy_ga_ensemble.corpus.records import Passage, Record
from spacy_ga_ensemble.corpus.source import BOM, SourceFile
from spacy_ga_ensemble.corpus.suggestions import without_advice
from spacy_ga_ensemble.corpus.tables.header import (
    chosen_column,
    find_header,
    report_title,
)
from spacy_ga_ensemble.corpus.tables.row_kinds import holds_texts, holds_tokens
from spacy_ga_ensemble.corpus.tables.rows import Row, Separator, cell_of, trimmed
from spacy_ga_ensemble.corpus.tables.sentences import read_table

_SAMPLED = 1_000


def read_rows(
    rows: Iterable[Row], separator: Separator, source: SourceFile
) -> Iterable[Record]:
    rows = iter(rows)
    sample = list(islice(rows, _SAMPLED))
    header_line, header = find_header(sample, source) or (0, [])
    report_title(sample, header_line, source)
    sample = [row for row in sample if row[0] > header_line]
    body = [cells for _, cells in sample if cells]
    rows = chain(sample, rows)
    if not holds_texts(header, body, source):
        return read_table(rows, header, separator, source)
    width = len(header) or max(map(len, body))
    source.check_width(width, header_line or None)
    names = [
        header[i] if i < len(header) and header[i] else str(i + 1) for i in range(width)
    ]
    chosen = {r: names[chosen_column(r, header, width, source)] for r in source.columns}
    records = _named_rows(rows, names, source)
    texts = list(_read_texts(records, replace(source, columns=chosen)))
    if all(isinstance(each, Passage) and not each.is_complete for each in texts):
        source.passed_over(
            "the rows hold texts, but no column has their tags or entities. Name it "
            "with --tag-column."
        )
    return texts


def read_values(
    values: Iterable[tuple[int, Any]], source: SourceFile
) -> Iterable[Record]:
    values = with_their_texts(iter(values), source)
    records = (
        each for line, value in values for each in records_in(value, source, line)
    )
    sample = list(islice(records, _SAMPLED))
    records = chain(sample, records)  # type: ignore[assignment]
    values_seen = (value for _, record in sample for value in record.values())
    if not any(isinstance(value, list | dict) for value in values_seen):
        names = list({name: None for _, record in sample for name in record})
        header = [] if all(map(str.isdecimal, names)) else names
        source.check_width(len(names), None)
        body = [_cells(record, names) for _, record in sample]
        if holds_tokens(header, body, source):
            rows = (
                (
                    line,
                    [whole_characters(x, source, line) for x in _cells(record, names)],
                )
                for line, record in records
            )
            return read_table(rows, header, Separator.FIELDS, source)
    return _read_texts(records, source)


def _named_rows(
    rows: Iterable[Row], names: list[str], source: SourceFile
) -> Iterator[Numbered]:
    for line, cells in rows:
        if len(cells) > len(names):
            raise source.error(
                f"this row has {len(cells)} cells, and the table {len(names)} columns. "
                "Put a cell in quotes if it holds the separator.",
                line,
            )
        if cells and [cells[0].lstrip(BOM), *cells[1:]] != names:
            padded = [*cells, *[""] * (len(names) - len(cells))]
            yield line, dict(zip(names, padded, strict=True))


def _cells(record: Fields, names: Sequence[str]) -> list[str]:
    return trimmed([cell_of(record.get(name)) for name in names])


def _read_texts(records: Iterable[Numbered], source: SourceFile) -> Iterable[Record]:
    chosen = source.columns.values()
    records = ((line, without_advice(each, chosen)) for line, each in records)
    rest = ((line, with_plain_values(each, source)) for line, each in records)
    numbered = list(islice(rest, _SAMPLED))
    sample = [record for _, record in numbered]
    records = chain(numbered, rest)
    if any("paragraphs" in record or is_task(record, source) for record in sample):
        return read_records(records, source)
    found = with_found_fields(sample, source)
    if any("annotation_id" in record and "annotator" in record for record in sample):
        # Label Studio's rows show their field of spans one by one.
        text = {"word": found.columns["word"]} if "word" in found.columns else {}
        found = replace(source, columns={**source.columns, **text})
        return read_records(latest_of_each_task(records, found), found)
    if holds_span_rows(sample, found):
        return read_span_rows(records, found)
    if fields := span_fields(sample, found):
        return read_renamed_rows(records, fields, found)
    if marked := marked_field(sample, found):
        return _marked_texts(records, marked, found)
    return read_records(_with_entities(records, sample, found), found)


def _marked_texts(
    records: Iterable[Numbered], name: str, source: SourceFile
) -> Iterator[Passage]:
    source.chose_field("marked text", name)
    for line, record in records:
        text = whole_characters(cell_of(record.get(name)), source, line)
        yield from marked_passages(text, source, line, by_line=False)


def _with_entities(
    records: Iterable[Numbered], sample: Sequence[Fields], source: SourceFile
) -> Iterator[Numbered]:
    """The records with what only the other records show about their entities."""
    labels, tags = label_fields(sample, source), tags_field(sample, source)
    if labels:
        source.chose("entities from", ", ".join(map(repr, labels)))
    for line, record in records:
        if labels:
            record["entities"] = {name: record.get(name) for name in labels}
        elif tags and record.get(tags) == "":
            # An empty cell lists no entity, but it does not say that every tag is O.
            record[tags] = None
        yield line, record
