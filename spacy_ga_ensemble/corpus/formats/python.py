"""Python literals, such as the TRAIN_DATA list of spaCy's tutorials."""

import re
from collections.abc import Iterable

from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.literals import python_values
from spacy_ga_ensemble.corpus.records import Record
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tabular import read_values

_START = re.compile(
    r"(?P<before>(?:(?:#|import |from ).*\n|\s)*+(?:\w+ *= *)?)(?:\[\]\s*)*+"
    r"""[\[({][\[({\s]*+u?(?:'(?:[^'\\\n]|\\.)++'|"(?:[^"\\\n]|\\.)++")\s*[,:]"""
)
_JSON_UP_TO_PYTHON = re.compile(
    r'(?:"(?:[^"\\\n]|\\.)*+"|[\s\d\[\]{},:.eE+-]|true|false|null|NaN)*+'
    r"(?:u?'|\(|True|False|None|np\.)"
)


def _is_python(source: SourceFile) -> bool:
    start = _START.match(source.head)
    if not start or source.suffix in (".csv", ".tsv") or "]\t[" in source.head:
        return source.suffix == ".py"
    return bool(start["before"] or _JSON_UP_TO_PYTHON.match(source.head))


@file_format("python", sign=_is_python, order=15)
def read_python(source: SourceFile) -> Iterable[Record]:
    return read_values(python_values(source), source)
