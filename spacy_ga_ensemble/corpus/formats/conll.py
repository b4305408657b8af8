"""One token a line, in columns separated by tabs or spaces."""

from collections.abc import Iterable

from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.records import Record
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tables.sentence_rows import read_any_table
from spacy_ga_ensemble.corpus.tables.splitting import column_rows


@file_format("conll", recognises=lambda source: True, order=100)
def read_columns(source: SourceFile) -> Iterable[Record]:
    return read_any_table(column_rows(source), source)
