"""One token a line, in columns separated by tabs or spaces."""

from collections.abc import Iterable

from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.records import Record
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tables.rows import Separator
from spacy_ga_ensemble.corpus.tables.splitting import column_rows, has_tabs
from spacy_ga_ensemble.corpus.tabular import read_rows


@file_format("conll", recognises=lambda source: True, order=100)
def read_columns(source: SourceFile) -> Iterable[Record]:
    separator = Separator.FIELDS if has_tabs(source) else Separator.SPACES
    return read_rows(column_rows(source, separator), separator, source)
