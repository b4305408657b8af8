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
# These mean outside in a file that has none of those.
OUTSIDE_WORDS = frozenset(
    {"other", "others", "oth", "out", "outside", "none", "null", "nan", "na", "n/a"}
    | {"noentity", "no_entity", "no entity", "non-entity", "non_entity"}
)

NO_PREFIX = RepairKind("tag without B or I", "read as part of an entity")
OUTSIDE_WORD = RepairKind("word in place of the tag O", "read as O", fails_strict=False)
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


def is_entity_tag(cell: str) -> bool:
    """Whether a cell is a prefix in capitals and a label, which few words are."""
    return len(cell) > 2 and cell[0] in _POSITIONS and cell[1] in "-_"


def outside_words(counts: Mapping[str, int]) -> set[str]:
    """What a column with no O has in its place, such as OTHER."""
    if not OUTSIDE_SPELLINGS.isdisjoint(counts):
        return set()
    if known := {cell for cell in counts if cell.lower() in OUTSIDE_WORDS}:
        return known
    # Among prefixed tags, any one word will do if it is the commonest.
    words = [cell for cell in counts if not looks_like_tag(cell)]
    if len(words) != 1 or not any(map(is_entity_tag, counts)):
        return set()
    word = words[0]
    is_label = word in PLACEHOLDERS or any(word.lstrip("-_") == t[2:] for t in counts)
    return {word} if counts[word] == max(counts.values()) and not is_label else set()


class TagSpelling:
    """The spelling that most of a file's tags follow.

    One tag cannot settle it: `E-MAIL` is a label where the others have no prefix.
    """

    def __init__(self, counts: Mapping[str, int]) -> None:
        self.outside_words = outside_words(counts)
        self._outside = OUTSIDE_SPELLINGS | self.outside_words
        self._has_outside = not self._outside.isdisjoint(counts)
        self._placeholders_are_outside = not self._has_outside and any(
            tag not in PLACEHOLDERS for tag in counts
        )
        inside = {
            tag: count
            for tag, count in counts.items()
            if tag not in self._outside and tag not in PLACEHOLDERS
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
        if cell in self._outside:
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
            if label == OUTSIDE or label in self.outside_words:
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
