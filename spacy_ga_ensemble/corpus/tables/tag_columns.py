"""Telling a table's column of entity tags from its other columns."""

from collections import Counter
from collections.abc import Sequence

from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tag_spelling import (
    OUTSIDE_SPELLINGS,
    PLACEHOLDERS,
    is_number,
    looks_like_tag,
)

Cells = Sequence[str]

_PHRASES = frozenset(
    {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "NC", "VC", "PC", "VGF", "AP"}
)


def is_in_entity(cell: str) -> bool:
    return cell not in OUTSIDE_SPELLINGS and cell not in PLACEHOLDERS


def tag_columns(columns: Sequence[Cells], source: SourceFile) -> list[int]:
    """The columns that hold tags, by the strongest sign that any column shows."""
    counts = dict(enumerate(map(Counter, columns)))
    found = [i for i, cells in counts.items() if _has_prefixes(cells)]
    if not all(holds_chunks(columns[i]) for i in found):
        return found
    if found or not source.needs_tags:
        del counts[0]  # the words, which may show the weaker signs by chance
    for sign in (_has_bare_labels, _has_zeros):
        if bare := [i for i in counts if i not in found and sign(counts[i])]:
            return sorted([*found, bare[-1]])
    return found


def holds_chunks(cells: Cells) -> bool:
    labels = [cell[2:] for cell in cells if is_in_entity(cell)]
    return 2 * sum(label in _PHRASES for label in labels) > len(labels)


def entity_columns(
    candidates: Sequence[int], columns: Sequence[Cells], source: SourceFile
) -> list[int]:
    """The column of entity tags, and then any that hold entities nested in those."""
    found = [i for i in candidates if not holds_chunks(columns[i])] or [candidates[-1]]
    if len(found) == len(columns):  # a word may look like a tag
        found = found[1:]
    marked = {
        i: {row for row, cell in enumerate(columns[i]) if is_in_entity(cell)}
        for i in found
    }
    outer = max(found, key=lambda i: len(marked[i]))
    inner = [i for i in found if i != outer and columns[i] != columns[outer]]
    for i in inner if source.needs_tags else ():
        strays = len(marked[i] - marked[outer])
        copies = sum(columns[i][row] == columns[outer][row] for row in marked[i])
        # A second annotation of the same text mostly repeats the first.
        if 50 * strays > len(marked[i]) or copies > max(3, 0.75 * len(marked[i])):
            numbers = " and ".join(str(column + 1) for column in sorted([outer, i]))
            raise source.error(
                f"columns {numbers} both hold entity tags, and one is not nested "
                "in the other. Choose one with --tag-column."
            )
    return [outer, *inner]


def _has_prefixes(cells: Counter[str]) -> bool:
    filled = sum(count for cell, count in cells.items() if cell not in PLACEHOLDERS)
    tags = {cell: count for cell, count in cells.items() if looks_like_tag(cell)}
    is_telling = any(len(cell) > 1 or cell in "OB" for cell in tags)
    return is_telling and 2 * sum(tags.values()) > filled


def _has_bare_labels(cells: Counter[str]) -> bool:
    outside = cells[OUTSIDE] + cells["o"]
    prefixed = any(len(cell) > 2 and looks_like_tag(cell) for cell in cells)
    return 10 * outside >= cells.total() > 0 or (prefixed and cells.total() < 5)


def _has_zeros(cells: Counter[str]) -> bool:
    """Zero for outside, or numbered tags."""
    numbered = all(map(is_number, cells)) and 2 * cells["0"] >= cells.total() > 0
    return numbered or 5 * cells["0"] >= cells.total() > 0
