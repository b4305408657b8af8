"""One sentence a line, each token as `word|tag` or `word|POS|tag`."""

import re
from collections import Counter
from collections.abc import Iterator

from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.layouts.fields import sentence_of
from spacy_ga_ensemble.corpus.records import Sentence
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.source import BOM, SourceFile
from spacy_ga_ensemble.corpus.tables.rows import is_document_mark
from spacy_ga_ensemble.corpus.tag_spelling import looks_like_tag

_ITEM = re.compile(r"[^ \t\n]+")
# Stanford NER writes word/TAG.
_SEPARATORS = "|/"


def _separator(source: SourceFile) -> str | None:
    present = [separator for separator in _SEPARATORS if separator in source.head]
    items = _ITEM.findall(source.head) if present else []
    for separator in present:
        tags = [item.rpartition(separator)[2] for item in items if separator in item]
        if 0.7 * len(items) < len(tags) < 3 * sum(map(looks_like_tag, tags)):
            return separator
    return None


def _is_iob(source: SourceFile) -> bool:
    separator = _separator(source)
    if separator is None:
        return False
    lines = [line for line in source.head.split("\n") if line.strip()]
    # With one item a line, it is a table whose separator is a bar.
    items = (sum(separator in item for item in line.split()) for line in lines)
    return 5 * sum(count > 1 for count in items) >= len(lines)


@file_format("iob", sign=_is_iob, order=50)
def read_iob(source: SourceFile) -> Iterator[Sentence]:
    separator = _separator(source) or _SEPARATORS[0]
    counts = Counter(item.count(separator) for item in _ITEM.findall(source.head))
    cuts = 2 if counts[2] > counts[1] else 1
    for number, line in enumerate(source.lines, 1):
        items = _ITEM.findall(line.lstrip(BOM)) if line.strip() else []
        if items and is_document_mark(items):
            yield Sentence(starts_document=True)
            continue
        rows = [item.rsplit(separator, cuts) for item in items]
        for item, row in zip(items, rows, strict=True):
            if len(row) <= cuts or not row[-1]:
                shape = separator.join([*["word", "POS"][:cuts], "tag"])
                raise source.error(f"expected {shape}, not {quoted(item)}.", number)
        roles = [*["word", "pos"][:cuts], "tag"]
        columns = {x: (x, [row[i] for row in rows]) for i, x in enumerate(roles)}
        yield sentence_of(columns, source, number)
