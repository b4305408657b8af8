"""One token a line, in columns separated by tabs or spaces."""

import re
from collections.abc import Iterator

from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.records import Sentence
from spacy_ga_ensemble.corpus.source import Source
from spacy_ga_ensemble.corpus.tables.rows import Row, trimmed
from spacy_ga_ensemble.corpus.tables.sentences import read_table

# Not str.split(), which would also split a word at a no-break space.
_CELL = re.compile(r"[^ \t]+")


@file_format("conll", recognises=lambda source: True, order=100)
def read_columns(source: Source) -> list[Sentence]:
    return read_table(column_rows(source), source)


def column_rows(source: Source) -> Iterator[Row]:
    lines = [line.strip() for line in source.head.split("\n")]
    filled = [line for line in lines if line and not line.startswith("# ")]
    has_tabs = 2 * sum("\t" in line for line in filled) >= len(filled)
    for number, line in enumerate(source.lines, 1):
        if has_tabs:
            yield number, trimmed(line.split("\t"))
        else:
            yield number, [] if line.isspace() else _CELL.findall(line)
