"""Prediction files that hold one tag a line, and no words."""

import re
from collections import Counter
from functools import lru_cache

import numpy as np

from spacy_ga_ensemble.core.arrays import Mask
from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.formats import format_of
from spacy_ga_ensemble.corpus.label_map import LabelMap, load_label_map
from spacy_ga_ensemble.corpus.names import names_for
from spacy_ga_ensemble.corpus.nesting import layered_annotations
from spacy_ga_ensemble.corpus.records import Sentence
from spacy_ga_ensemble.corpus.source import BOM, SourceFile
from spacy_ga_ensemble.corpus.tables.rows import is_document_mark
from spacy_ga_ensemble.corpus.tag_sequences import Entity, annotations_of
from spacy_ga_ensemble.corpus.tag_spelling import (
    OUTSIDE_SPELLINGS,
    OUTSIDE_WORDS,
    is_number,
    looks_like_tag,
)
from spacy_ga_ensemble.corpus.token_list import TokenList

Tags = dict[int, str]  # by line
_TAG = r"(?:O|[BIESLU]-\w[\w-]*+)"
# An id or the gold tag may come first, and a score last.
_AMID_OTHERS = re.compile(
    rf"(?:(?:\d[\d_-]*+|{_TAG})[\s,]+)?({_TAG})(?:[\s,:][01]\.\d+)?"
)


def holds_tags_alone(source: SourceFile) -> bool:
    if not source.path.is_file() or not format_of(source).sign:
        return False
    filled = alone = tags = 0
    for line, count in Counter(source.head.split("\n")).items():
        cells = _tag_of(line).split()
        if cells and line[0] != "#" and not is_document_mark(cells):
            filled += count
            if len(cells) == 1:
                is_tag = looks_like_tag(cells[0]) or is_number(cells[0])
                alone += count
                tags += count * (is_tag or cells[0].lower() in OUTSIDE_WORDS)
    return alone > 0.8 * filled and 4 * tags > alone


@lru_cache(maxsize=1_000)
def _tag_of(line: str) -> str:
    found = _AMID_OTHERS.fullmatch(line := line.lstrip(BOM).strip())
    return found[1] if found else line


def read_tag_lines(
    source: SourceFile, text: TokenList, label_map: LabelMap | None
) -> list[Entity]:
    stripped = map(_tag_of, source.lines)
    tags = {
        number: line
        for number, line in enumerate(stripped, 1)
        if line and line[0] != "#" and not (line[0] == "-" and is_document_mark([line]))
    }
    name = tags[min(tags)].rpartition(",")[2]
    if names_for("tag", [name]) and not name.isupper():  # a header, as ENTITY is not
        del tags[min(tags)]
    lines = _line_of_each_token(tags, text, source)
    bounds = list(text.sentences())
    sentences = [
        Sentence(text.words[a:b], lines[a:b], [tags[line] for line in lines[a:b]])
        for a, b in bounds
    ]
    renamed = load_label_map(label_map)
    decode = layered_annotations if source.keeps_overlaps else annotations_of
    annotations = decode(sentences, source, renamed)
    return [
        (first + start, first + end, renamed.get(label, label))
        for (first, _), annotation in zip(bounds, annotations, strict=True)
        for start, end, label in annotation.entities
        if renamed.get(label) != OUTSIDE
    ]


def _line_of_each_token(tags: Tags, text: TokenList, source: SourceFile) -> list[int]:
    text_lines = _text_lines(text)
    if text_lines and _follows_lines(tags, text, text_lines):
        return list(text.lines.tolist())
    lines = list(tags)
    # The text's file may have lost the document marks that the system tagged.
    marks = {start + number for number, start in enumerate(text.document_starts)}
    if len(lines) == len(text.words) + len(marks) and all(
        tags[lines[mark]] in OUTSIDE_SPELLINGS for mark in marks
    ):
        lines = [line for index, line in enumerate(lines) if index not in marks]
    # A break where the text has none would mean that equal counts are an accident.
    if len(lines) == len(text.words) and (
        not text_lines or not np.any(_breaks(lines) & ~text.starts_sentence)
    ):
        return lines
    raise _mismatch(tags, text, text_lines, source)


def _text_lines(text: TokenList) -> list[bool]:
    """Which lines of the text's file are filled, if it has one token a line."""
    first = text.origins[0]
    is_one_file = all(origin.path == first.path for origin in text.origins)
    if not is_one_file or not np.all(np.diff(text.lines, prepend=0) > 0):
        return []
    source = SourceFile(first.path, first.encoding)
    lines = source.lines if format_of(source).sign else []
    return [bool(line.strip()) for line in lines]


def _follows_lines(tags: Tags, text: TokenList, is_filled: list[bool]) -> bool:
    token_lines = set(text.lines.tolist())
    spare = tags.keys() - token_lines
    on_blanks = {n for n in spare if n > len(is_filled) or not is_filled[n - 1]}
    # Some systems tag every line, blank or not.
    tags_every_line = len(tags) == len(is_filled) - (not is_filled[-1])
    return (
        tags.keys() >= token_lines
        and all(tags[line] in OUTSIDE_SPELLINGS for line in on_blanks)
        and (not on_blanks or tags_every_line)
    )


def _mismatch(
    tags: Tags, text: TokenList, is_filled: list[bool], source: SourceFile
) -> InputError:
    """Report by token or by the text's lines, whichever the file follows further."""
    lines, token_count = list(tags), len(text.words)
    breaks = _breaks(lines)
    first = min(len(lines), token_count)
    if breaks[1:].any():
        differing = np.flatnonzero(breaks[:first] != text.starts_sentence[:first])
        first = int(differing[0]) if len(differing) else first
    is_surplus = first < len(lines) and not breaks[first]
    line = lines[first] if is_surplus else lines[first - 1] + 1
    counts = f"{len(tags)} tags for {token_count} tokens"
    filled = {number for number, is_so in enumerate(is_filled, 1) if is_so}
    if (by_lines := min(tags.keys() ^ filled, default=0)) > line:
        line, marks = by_lines, len(filled) - token_count
        counts = (
            f"{len(tags)} tags where the text has {len(filled)} filled lines, or, "
            f"without its marks, {len(tags) - marks} tags for {token_count} tokens"
        )
    return source.error(f"the text and this file first differ here: {counts}.", line)


def _breaks(lines: list[int]) -> Mask:
    """Which of the lines come first or after a gap."""
    return np.diff(lines, prepend=-1) > 1
