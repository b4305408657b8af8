"""JSON and JSONL, in any layout of `layouts`."""

import re
from collections.abc import Iterable

from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.json_values import JSON_SUFFIXES, json_records
from spacy_ga_ensemble.corpus.records import Record
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tabular import read_values

# A column file may start with a bracket too, but not with these.
_START = re.compile(
    r'(\[\]\s*)*+((\[\s*){0,2}\{\s*"[^"\n]*"\s*:|(\[\s*){1,3}"(?:[^"\\\n]|\\.)++",\s*[\[{"])'
)
_LIST_ON_EACH_LINE = re.compile(r"\[.*\][ \t]*\n\s*\[")


@file_format(
    "json", *JSON_SUFFIXES, sign=lambda file: _START.match(file.head), order=20
)
def read_json(source: SourceFile) -> Iterable[Record]:
    is_one_list = not _LIST_ON_EACH_LINE.match(source.head)
    values = json_records(source.text, source.path, split_lists=is_one_list)
    return read_values(values, source)
