"""Tables as spreadsheets save them, with a token or a whole sentence in each row."""

from collections.abc import Iterable

from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.records import Record
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tables.rows import Separator
from spacy_ga_ensemble.corpus.tables.splitting import csv_rows, is_csv
from spacy_ga_ensemble.corpus.tabular import read_rows


@file_format("csv", recognises=is_csv, order=60)
def read_csv(source: SourceFile) -> Iterable[Record]:
    return read_rows(csv_rows(source), Separator.DELIMITER, source)
