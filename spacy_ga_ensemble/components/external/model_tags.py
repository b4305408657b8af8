"""What the names of a model's outputs mean, as BILOU tags."""

import re
from collections.abc import Collection, Mapping, Sequence

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.tag_spelling import TagSpelling

# transformers writes LABEL_0, LABEL_1... for a model that was saved with no names.
_NUMBERED = re.compile(r"(?:LABEL_)?([0-9]+)", re.I)
_AS_BILOU = {"B": "B", "I": "I", "E": "L", "S": "U"}
_SPECIAL = re.compile(r"\[[A-Z]+\]|</?\w+>|X|PAD|-100")


def is_numbered(name: str) -> bool:
    return _NUMBERED.fullmatch(name) is not None


def bilou_tags(
    names: Sequence[str], label_map: Mapping[str, str], literal: Collection[str] = ()
) -> list[str]:
    """One tag for each name, by the rules for a corpus's tags.

    literal: names that are labels as they stand, since saved weights know them so.
    """
    renamed = tag_entries(names, label_map, literal)
    meant = [renamed.get(name, renamed.get(_number(name), name)) for name in names]
    read = [name for name in meant if name not in literal]
    if unnamed := [name for name in read if is_numbered(name) and name != "0"]:
        raise EnsembleError(
            f"its tags have numbers for names ({', '.join(unnamed[:3])}), which do not "
            "say what they mean. Name every one with --member-map or `label_map`, as "
            'in {"LABEL_0": "O", "LABEL_1": "B-PER", "LABEL_2": "I-PER"}'
        )
    spelling = _spelling(read)
    return [
        f"I-{name}" if name in literal else _bilou(name, spelling) for name in meant
    ]


def tag_entries(
    names: Sequence[str], label_map: Mapping[str, str], literal: Collection[str] = ()
) -> dict[str, str]:
    """The entries of a label map that name a whole tag, and not a label."""
    spelling = _spelling(names)
    whole = {name for name in names if _bilou(name, spelling) != f"I-{name}"}
    whole.update(*({name, _number(name)} for name in names if is_numbered(name)))
    return {k: v for k, v in label_map.items() if k in whole and k not in literal}


def _number(name: str) -> str:
    return match[1] if (match := _NUMBERED.fullmatch(name)) else name


def _spelling(names: Sequence[str]) -> TagSpelling:
    return TagSpelling({name: 1 for name in names if not _SPECIAL.fullmatch(name)})


def _bilou(name: str, spelling: TagSpelling) -> str:
    tag = spelling.parse(name)
    if _SPECIAL.fullmatch(name) or (tag and tag.position not in _AS_BILOU):
        return OUTSIDE
    return f"{_AS_BILOU[tag.position]}-{tag.label}" if tag else f"I-{name}"
