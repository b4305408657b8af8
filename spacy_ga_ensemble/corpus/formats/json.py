"""JSON and JSONL, in any layout of `layouts`."""

import re
from collections.abc import Iterator

from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.json_values import JSON_SUFFIXES, json_records
from spacy_ga_ensemble.corpus.layouts import read_records
from spacy_ga_ensemble.corpus.records import Record
from spacy_ga_ensemble.corpus.source import SourceFile

# A column file may start with a bracket too, but not with these.
_START = re.compile(r'(\[\s*){0,2}\{\s*"[^"\n]*"\s*:|(\[\s*){1,2}"[^\n]*",\s*\{')


def _is_json(source: SourceFile) -> bool:
    return source.suffix in JSON_SUFFIXES or _START.match(source.head) is not None


@file_format("json", recognises=_is_json, order=20)
def read_json(source: SourceFile) -> Iterator[Record]:
    return read_records(json_records(source.text, source.path), source)
