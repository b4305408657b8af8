"""What a tag means, however a file spells it."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.repairs import RepairKind

# The label of `B` and `I` tags that name none.
DEFAULT_LABEL = "ENTITY"
# The tag that a format gives a token whose fault it has reported itself.
REPORTED_UNKNOWN = "\n"
PLACEHOLDERS = frozenset({"", "-", "_", "*", "--", "-X-", REPORTED_UNKNOWN})
OUTSIDE_SPELLINGS = frozenset({OUTSIDE, "o", "0"})

NO_PREFIX = RepairKind("tag without B or I", "read as part of an entity")
NO_TAG = RepairKind("token with no annotation", "marked unknown")

# BILOU and BMEWO, in the letters of BIOES.
_POSITIONS = dict(zip("BIESLUMW", "BIESESIS", strict=True))
_PREFIXED = re.compile(r"(?P<position>[BIESLUMW])[-_:](?P<label>\S.*)", re.I)
_SUFFIXED = re.compile(r"(?P<label>\S.*)[-_](?P<position>[BIESLUMW])", re.I)
_UNLABELLED = re.compile(r"(?P<position>[BIESLU])-?(?P<label>)", re.I)
_NUMBER = re.compile(r"-?[0-9]+")


class Tag(NamedTuple):
    position: str  # B, I, E or S in an entity, O outside one, ? if unknown
    label: str = ""
    repair: RepairKind | None = None


OUTSIDE_TAG = Tag(OUTSIDE)
UNKNOWN_TAG = Tag("?", repair=NO_TAG)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def looks_like_tag(cell: str) -> bool:
    """Whether a cell is a tag on its own evidence, which a bare label is not."""
    return cell in OUTSIDE_SPELLINGS or any(
        pattern.fullmatch(cell) for pattern in (_PREFIXED, _SUFFIXED, _UNLABELLED)
    )


class TagSpelling:
    """The spelling that most of a file's tags follow.

    One tag cannot settle it: `E-MAIL` is a label where the others have no prefix.
    """

    def __init__(self, counts: Mapping[str, int]) -> None:
        self._has_outside = not OUTSIDE_SPELLINGS.isdisjoint(counts)
        self._placeholders_are_outside = not self._has_outside and any(
            tag not in PLACEHOLDERS for tag in counts
        )
        inside = {
            tag: count
            for tag, count in counts.items()
            if tag not in OUTSIDE_SPELLINGS and tag not in PLACEHOLDERS
        }
        self._pattern = _commonest_pattern(inside)
        self.labels = {
            match["label"]
            for tag in inside
            if self._pattern and (match := self._pattern.fullmatch(tag))
        }

    @property
    def is_bare(self) -> bool:
        """Whether tags are labels alone, with no B or I."""
        return self._pattern is None

    def parse(self, cell: str) -> Tag | None:
        """The tag's meaning, or None if it is no tag in this spelling."""
        if cell in OUTSIDE_SPELLINGS:
            return OUTSIDE_TAG
        if cell == REPORTED_UNKNOWN:
            return Tag("?")
        if cell in PLACEHOLDERS:
            outside = self._placeholders_are_outside and cell != "-"
            return OUTSIDE_TAG if outside else UNKNOWN_TAG
        if not cell.isprintable():
            return None
        if self._pattern is None:
            is_label = cell[0].isalnum() and not is_number(cell)
            return Tag("I", cell) if is_label else None
        if match := self._pattern.fullmatch(cell):
            label = match["label"] or DEFAULT_LABEL
            if label == OUTSIDE:
                return OUTSIDE_TAG
            return Tag(_POSITIONS[match["position"].upper()], label)
        if cell.lstrip("-_") in self.labels:
            return Tag("I", cell.lstrip("-_"), NO_PREFIX)
        return None


def _commonest_pattern(counts: Mapping[str, int]) -> re.Pattern[str] | None:
    support: Counter[re.Pattern[str] | None] = Counter()
    positions = set()
    for tag, count in counts.items():
        for pattern in (_PREFIXED, _SUFFIXED, _UNLABELLED):
            if match := pattern.fullmatch(tag):
                support[pattern] += count
                positions.add(match["position"].upper())
                break
        else:
            support[None] += count * tag[0].isalnum()
    bare = support.pop(None, 0)
    if positions.isdisjoint("BISUW"):
        return None
    commonest, count = support.most_common(1)[0]
    return commonest if count >= bare or {"B", "I"} <= positions else None
