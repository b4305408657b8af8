"""The entity labels in SSF's feature structures, as annotators really typed them."""

import re
from collections import Counter
from typing import NamedTuple

from spacy_ga_ensemble.corpus.repairs import RepairKind
from spacy_ga_ensemble.corpus.tag_sequences import UNREADABLE

MISTYPED = RepairKind("mistyped tag", "read as the label it spells")

# The labels of the IJCNLP-08 NERSSEAL shared task (Singh 2008).
_NERSSEAL = frozenset(
    {"NEP", "NEL", "NEO", "NED", "NEA", "NEB", "NEN", "NEM"}
    | {"NETP", "NETO", "NETE", "NETI"}
)
_ATTRIBUTE = re.compile(r"""[<\s]ne=['"]?([^\s<>=/'"]+)['"]?(?=[\s>])""")
_ANY_ENTITY_ATTRIBUTE = re.compile(r"[<\s]ne\w{0,4}=", re.I)
_LOOKALIKES = str.maketrans("01", "OI")


class SsfLabel(NamedTuple):
    label: str | None  # None where an entity is marked but cannot be read
    repair: RepairKind | None = None


class SsfLabels:
    """Reads one file's labels. Only NERSSEAL's closed set can show a typing slip."""

    def __init__(self, text: str) -> None:
        values = Counter(_ATTRIBUTE.findall(text))
        fitting = sum(n for value, n in values.items() if _respelled(value))
        self._is_nersseal = 2 * fitting >= values.total()

    def read(self, features: str) -> SsfLabel | None:
        """None if the features mark no entity."""
        match = _ATTRIBUTE.search(features)
        if match and (match[1] in _NERSSEAL or not self._is_nersseal):
            return SsfLabel(match[1])
        is_full_structure = features.startswith("<fs")
        pieces = re.split(r"""[<>=/'"]""", features) if not is_full_structure else []
        spelled = set(map(_respelled, [match[1]] if match else pieces)) - {None}
        if len(spelled) == 1:
            return SsfLabel(spelled.pop(), MISTYPED)
        if _ANY_ENTITY_ATTRIBUTE.search(features):
            return SsfLabel(None, UNREADABLE)
        return None


def _respelled(piece: str) -> str | None:
    label = "".join(piece.split()).upper().translate(_LOOKALIKES)
    # `<neNEN=>` has its label in the attribute's name.
    return next((x for x in (label, label.removeprefix("NE")) if x in _NERSSEAL), None)
