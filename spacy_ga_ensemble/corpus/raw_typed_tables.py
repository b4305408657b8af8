"""Excel, Parquet and Arrow files, as the lines of a TSV or JSONL file."""

import csv
import io
import json
from collections.abc import Iterator

from spacy_ga_ensemble.corpus.formats import formats
from spacy_ga_ensemble.corpus.formats.arrow import arrow_rows, parquet_rows
from spacy_ga_ensemble.corpus.formats.excel import data_sheets
from spacy_ga_ensemble.corpus.raw_lines import Line, Lines
from spacy_ga_ensemble.corpus.source import SourceFile


def lines_of(source: SourceFile) -> Lines:
    """Of any file. A row keeps its number, whatever line breaks its cells hold."""
    if formats.get("excel").recognises(source):
        return Lines(source, _sheet_lines(source), "csv")
    for name, rows in (("parquet", parquet_rows), ("arrow", arrow_rows)):
        if formats.get(name).recognises(source):
            records = (f"{json.dumps(row, default=str)}\n" for row in rows(source))
            return Lines(source, enumerate(records, 1), "json")
    return Lines(source)


def _sheet_lines(source: SourceFile) -> Iterator[Line]:
    for rows in data_sheets(source):
        width = max(len(cells) for _, cells in rows)
        for number, cells in rows:
            if cells:
                line = io.StringIO()
                csv.writer(line, "excel-tab").writerow(
                    cells + [""] * (width - len(cells))
                )
                yield number, line.getvalue()
