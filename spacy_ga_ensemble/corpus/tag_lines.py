"""Prediction files that hold one tag a line, and no words."""

from itertools import pairwise

import numpy as np

from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.label_map import LabelMap, load_label_map, numbered_tags
from spacy_ga_ensemble.corpus.records import Sentence
from spacy_ga_ensemble.corpus.source import BOM, Source
from spacy_ga_ensemble.corpus.tables.rows import is_document_mark
from spacy_ga_ensemble.corpus.tag_sequences import Entity, annotations_of
from spacy_ga_ensemble.corpus.tag_spelling import (
    OUTSIDE_SPELLINGS,
    is_number,
    looks_like_tag,
)
from spacy_ga_ensemble.corpus.token_list import TokenList

Tags = dict[int, str]  # by line


def holds_tags_alone(source: Source) -> bool:
    if not source.path.is_file() or source.suffix == ".spacy":
        return False
    lines = [line.split() for line in source.head.split("\n") if line[:1] != "#"]
    filled = [cells for cells in lines if cells and not is_document_mark(cells)]
    alone = [cells[0] for cells in filled if len(cells) == 1]
    tags = sum(looks_like_tag(cell) or is_number(cell) for cell in alone)
    return len(alone) > 0.8 * len(filled) and 4 * tags > len(alone)


def read_tag_lines(
    source: Source, text: TokenList, label_map: LabelMap | None
) -> list[Entity]:
    stripped = (line.lstrip(BOM).strip() for line in source.lines)
    tags = {
        number: line
        for number, line in enumerate(stripped, 1)
        if line and not line.startswith("#") and not is_document_mark([line])
    }
    lines = _line_of_each_token(tags, text, source)
    bounds = list(text.sentences())
    sentences = [
        Sentence(text.words[a:b], lines[a:b], [tags[line] for line in lines[a:b]])
        for a, b in bounds
    ]
    renamed = load_label_map(label_map)
    annotations = annotations_of(sentences, source, numbered_tags(renamed))
    return [
        (first + start, first + end, renamed.get(label, label))
        for (first, _), annotation in zip(bounds, annotations, strict=True)
        for start, end, label in annotation.entities
        if renamed.get(label) != OUTSIDE
    ]


def _line_of_each_token(tags: Tags, text: TokenList, source: Source) -> list[int]:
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
    breaks = np.array([True] + [b > a + 1 for a, b in pairwise(lines)])
    # A break where the text has none would mean that equal counts are an accident.
    if len(lines) == len(text.words) and (
        not text_lines or not np.any(breaks & ~text.starts_sentence)
    ):
        return lines
    raise _mismatch(tags, lines, breaks, text, text_lines, source)


def _text_lines(text: TokenList) -> list[bool]:
    """Which lines of the text's file are filled, if it has one token a line."""
    first = text.origins[0]
    is_one_file = all(origin.path == first.path for origin in text.origins)
    if not is_one_file or not np.all(np.diff(text.lines, prepend=0) > 0):
        return []
    return [bool(line.strip()) for line in Source(first.path, first.encoding).lines]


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
    tags: Tags,
    lines: list[int],
    breaks: np.ndarray,
    text: TokenList,
    is_filled: list[bool],
    source: Source,
) -> InputError:
    token_lines = set(text.lines.tolist()) if is_filled else set()
    marks = {n for n in tags.keys() - token_lines if any(is_filled[n - 1 : n])}
    counts = f"{len(tags)} tags, and the text has {len(text.words)} tokens"
    if marks:
        counts = (
            f"{len(tags)} tags, and the text needs {sum(is_filled)}. Without document "
            f"marks, that is {len(tags) - sum(is_filled) + len(text.words)} tags for "
            f"{len(text.words)} tokens"
        )
    if marks and breaks[1:].any():
        line = min(tags.keys() ^ (token_lines | marks), default=lines[-1])
    else:
        shared = min(len(lines), len(text.words))
        differing = np.flatnonzero(breaks[:shared] != text.starts_sentence[:shared])
        first = int(differing[0]) if breaks[1:].any() and len(differing) else shared
        is_surplus = first < len(lines) and not breaks[first]
        line = lines[first] if is_surplus else lines[max(first - 1, 0)] + 1
    return source.error(f"this file has {counts}. They first differ here.", line)
