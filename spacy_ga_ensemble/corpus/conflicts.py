"""Texts that a corpus labels in more than one way."""

from collections import defaultdict
from collections.abc import Sequence

from spacy.tokens import Doc

from spacy_ga_ensemble.corpus.places import Placed, placed_records
from spacy_ga_ensemble.corpus.repairs import quoted


def differing_labels(name: str, docs: Sequence[Doc]) -> list[str]:
    """A message, if the corpus has any such text."""
    copies = defaultdict(list)
    for record in placed_records(docs):
        copies[record.characters].append(record)
    found = [pair for each in copies.values() if (pair := _differing(each))]
    if not found:
        return []
    places = [f"{r.file}:{r.lines[0]}" for r in found[0] if r.file and r.lines[0]]
    where = f" at {' and '.join(dict.fromkeys(places))}" if places else ""
    return [
        f"Texts with differing labels in {name}: {len(found):,}, such as "
        f"{quoted(found[0][0].text)}{where}. Every copy is used. If they are several "
        "people's answers, merge them first with `adjudicate`."
    ]


def _differing(copies: Sequence[Placed]) -> tuple[Placed, Placed] | None:
    """Each is held against the fullest answer, on the tokens that both have."""
    if len(copies) < 2:
        return None
    first, *others = sorted(copies, key=lambda record: len(record.unknown))
    entities, unknown = set(first.entities), first.unknown
    for other in others:
        unsaid = unknown | other.unknown
        for start, end, _ in entities.symmetric_difference(other.entities):
            if unsaid.isdisjoint(range(start, end)):
                return first, other
    return None
