"""Bringing a row with too few or too many cells to the width of its table."""

from collections import Counter
from collections.abc import Sequence

from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.names import looks_like_label
from spacy_ga_ensemble.corpus.nesting import LAYER, is_bracket
from spacy_ga_ensemble.corpus.tables.layout import ColumnRoles
from spacy_ga_ensemble.corpus.tables.rows import Row, Separator
from spacy_ga_ensemble.corpus.tag_spelling import (
    OUTSIDE_SPELLINGS,
    TagSpelling,
    is_entity_tag,
)


class RowFitter:
    def __init__(
        self, layout: ColumnRoles, sample: Sequence[Row], separator: Separator
    ) -> None:
        self._layout = layout
        self._separator = separator
        tag, width = layout.tag, layout.width
        self._tags = Counter(
            cells[tag]
            for _, cells in sample
            if tag is not None and tag < len(cells) <= width
        )
        if tag == width - 1:  # the rows of entities may all have another width
            others = (cells for _, cells in sample if 2 < len(cells) != width)
            ends = (cell for cells in others for cell in {cells[-1], *cells[tag:][:1]})
            self._tags.update(end for end in ends if end.startswith(("B-", "I-")))
        self.spelling = TagSpelling(self._tags)
        self._outside_is_blank = bool(self._tags) and not (
            self.spelling.outside_words or OUTSIDE_SPELLINGS & self._tags.keys()
        )
        uneven = [c for _, c in sample if 2 < len(c) != width and self.is_tag(c[-1])]
        self._is_ragged = len(uneven) >= max(3, len(sample) / 10)

    def is_tag(self, cell: str) -> bool:
        """Stricter than the spelling, since words such as `e-mail` follow that."""
        if cell in self._tags or cell == OUTSIDE:
            return True
        if "*" in self._tags and is_bracket(cell):
            return True
        tag = None if self.spelling.is_bare else self.spelling.parse(cell)
        if tag is None or tag.repair:
            return False
        return tag.label in self.spelling.labels or cell.startswith(("B-", "I-"))

    def fitted(self, cells: list[str]) -> list[str] | None:
        """The row at the table's width, or None if its word or tag is in doubt."""
        layout, width = self._layout, self._layout.width
        if len(cells) == width:
            return cells
        filled = [cell for cell in cells if cell]
        if width == 1 and not cells[0].startswith("#"):
            return [" ".join(filled)]
        if len(filled) == width:
            return filled
        padded = cells + [""] * (width - len(cells))
        if max(layout.word, layout.tag or 0) < len(cells) < width:
            return padded
        if layout.tag is None:
            return None
        spaced = [part for cell in filled for part in cell.split(" ") if part]
        if len(spaced) == width and self.is_tag(spaced[layout.tag]):
            return spaced
        levels = cells[layout.tag :]
        if layout.tag == width - 1 < len(cells) and all(map(self._is_level, levels)):
            return [*cells[: layout.tag], LAYER.join(levels)]
        if self.is_tag(cells[-1]) and len(cells) > 1:
            return self._by_its_ends(cells)
        if len(cells) > width:
            return self._without_extras(cells, layout.tag)
        is_untagged = self._outside_is_blank and len(cells) == layout.tag > layout.word
        return padded if is_untagged and not cells[0].startswith("# ") else None

    def _is_level(self, cell: str) -> bool:
        """Not so a word such as B-52."""
        return is_entity_tag(cell) and looks_like_label(cell[2:]) and cell[2].isalpha()

    def _by_its_ends(self, cells: list[str]) -> list[str] | None:
        """The tag is last, after any number of features."""
        word, width = self._layout.word, self._layout.width
        fewest = word + (2 if self._is_ragged else 3)
        if self._layout.tag != width - 1 or len(cells) < fewest:
            return None
        if self._separator is Separator.FIELDS:
            is_sure = self._is_ragged or width > word + 2
        else:
            # A second word would not be in capitals, as a part of speech is.
            feature = cells[word + 1]
            is_sure = self._is_ragged and width > word + 2
            is_sure = is_sure and feature == feature.upper()
        padded = cells[:-1] + [""] * width
        return [*padded[: width - 1], cells[-1]] if is_sure else None

    def _without_extras(self, cells: list[str], tag: int) -> list[str] | None:
        """Cells after the tag are notes, or the rest of a label that holds a space."""
        width = self._layout.width
        if not self.is_tag(cells[tag]) or tag < self._layout.word:
            return None
        if self._separator is not Separator.SPACES or tag < width - 1:
            return cells[:width]
        rest = "".join(cells[tag + 1 :])
        is_label = is_entity_tag(cells[tag]) and not any(map(str.isdigit, rest))
        return [*cells[:tag], " ".join(cells[tag:])] if is_label else None
