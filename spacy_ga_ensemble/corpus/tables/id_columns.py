"""Telling columns of ids, numbers and offsets from the words that follow them."""

import re
from collections.abc import Sequence
from itertools import pairwise

from spacy_ga_ensemble.corpus.tables.tag_columns import Cells
from spacy_ga_ensemble.corpus.tag_spelling import is_number

_SAMPLED_CELLS = 500
_SENTENCE_PART = re.compile(r"\A\d+[-._:](?=\d)")


def token_number(cell: str) -> str:
    """The last part of an id such as 2-14."""
    return _SENTENCE_PART.sub("", cell)


def counts_tokens(cells: Cells) -> bool:
    if not is_number(token_number(cells[0])):
        return False
    parts = map(token_number, cells)
    numbers = [int(cell) for cell in parts if is_number(cell) and len(cell) < 12]
    if not numbers or len(numbers) < 0.9 * len(cells) or numbers[0] > 1:
        return False
    steps = [b == a + 1 or b == numbers[0] for a, b in pairwise(numbers)]
    repeats = sum(a == b for a, b in pairwise(numbers))
    return sum(steps) >= 0.9 * len(steps) and 2 * repeats < max(len(steps), 1)


def names_groups(cells: Cells, later: Sequence[Cells]) -> bool:
    """Whether the cells are ids, on each row of a sentence or only on its first."""
    if 3 * changes(cells) >= 2 * (len(cells) - 1):
        return False
    return _have_digits(cells) or (
        4 * changes(cells) < len(cells)
        and any(_are_words(x) and changes(x) > len(x) / 2 for x in later)
    )


def holds_ids(cells: Cells, later: Sequence[Cells]) -> bool:
    """Whether the cells are ids or offsets, given that the words could come later."""
    if not _have_digits(cells):
        return False
    has_letters = any(c.isalpha() for cell in cells[:_SAMPLED_CELLS] for c in cell)
    return any(_are_words(each, in_any_case=not has_letters) for each in later)


def changes(ids: Cells) -> int:
    return sum(after not in ("", before) for before, after in pairwise(ids))


def _have_digits(cells: Cells) -> bool:
    ids = [cell for cell in cells[:_SAMPLED_CELLS] if cell]
    return sum(any(map(str.isdigit, cell)) for cell in ids) >= 0.9 * len(ids)


def _are_words(cells: Cells, *, in_any_case: bool = False) -> bool:
    """Cells in capitals are more often parts of speech."""
    sample = cells[:_SAMPLED_CELLS]
    words = sum(x[:1].isalpha() and (in_any_case or not x.isupper()) for x in sample)
    return 3 * words > len(sample)
