"""Printing a member's label map, with the evidence for it."""

import json
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from spacy_ga_ensemble.cli.tables import print_table
from spacy_ga_ensemble.core.spans import OUTSIDE

if TYPE_CHECKING:
    from spacy_ga_ensemble.voting.label_meanings import Meaning


def print_label_map(
    member: str, meanings: Sequence["Meaning"], has_gold: bool = True
) -> None:
    rows = [
        (
            each.label,
            _fate(each, has_gold),
            f"{each.spans:,}",
            f"{each.closest} ({each.share:.0%})" if each.closest else "none",
        )
        for each in meanings
    ]
    if not rows:
        return
    print(f"Label map of {member}:")
    closest = "Closest gold label" if has_gold else "The others mostly say"
    header = ("Its label", "Becomes", "Spans", closest)
    print_table(header, rows, words=(0, 1, 3))
    nearest = max(meanings, key=lambda each: (each.meant != each.closest) * each.share)
    changed = nearest.closest if nearest.closest != nearest.meant else None
    row = {nearest.label: changed or OUTSIDE}
    example = json.dumps(row, ensure_ascii=False)
    print(f"To set a row yourself: --member-map {shlex.quote(f'{member}={example}')}")


def _fate(meaning: "Meaning", has_gold: bool) -> str:
    fate = "dropped" if meaning.meant == OUTSIDE else meaning.meant
    extra = ", not in the gold" if has_gold else ", its own"
    return fate + extra * meaning.is_extra + " (given)" * meaning.is_given
