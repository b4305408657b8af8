"""Printing a member's label map, with the evidence for it."""

import json
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from wasabi import table

from spacy_ga_ensemble.core.spans import OUTSIDE

if TYPE_CHECKING:
    from spacy_ga_ensemble.voting.label_meanings import Meaning


def print_label_map(member: str, meanings: Sequence["Meaning"]) -> None:
    rows = [
        (
            each.label,
            _fate(each),
            f"{each.spans:,}",
            f"{each.closest} ({each.share:.0%})" if each.closest else "none",
        )
        for each in meanings
    ]
    if not rows:
        return
    print(f"Label map of {member}:")
    header = ("Its label", "Becomes", "Spans", "Closest gold label")
    print(table(rows, header=header, divider=True, aligns=("l", "l", "r", "l")))
    nearest = max(meanings, key=lambda each: (each.meant != each.closest) * each.share)
    row = {nearest.label: nearest.closest or OUTSIDE}
    example = json.dumps(row, ensure_ascii=False)
    print(f"To set a row yourself: --member-map {shlex.quote(f'{member}={example}')}")


def _fate(meaning: "Meaning") -> str:
    fate = "dropped" if meaning.meant == OUTSIDE else meaning.meant
    return fate + ", not in the gold" * meaning.is_extra + " (given)" * meaning.is_given
