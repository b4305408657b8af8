"""Working out what a member's labels mean, from the gold entities that they fall on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.errors import warn
from spacy_ga_ensemble.core.nesting import in_view
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.voting.table import MemberVotes

# A span with other bounds counts half, since corpora differ on "the" and on titles.
_PARTIAL = 0.5
# A model from another domain is often wrong, and the weights allow for that.
_LEAST_SHARE = 1 / 3
_LEAST_HITS = 2
# To overrule a label that has a gold label's name, another must fit this much better.
_CLEAR_LEAD = 4


@dataclass(frozen=True)
class Meaning:
    """What one of a member's labels becomes, and the evidence for it."""

    label: str
    meant: str  # a gold label, `O` if it is dropped, or a label that the gold lacks
    spans: int
    closest: str | None  # the gold label that its spans fall on most
    share: float  # of its spans, those that fall on `closest`
    is_given: bool
    is_extra: bool  # it stays as a label that the gold lacks


OnMapped = Callable[[str, Sequence[Meaning]], None]


def worked_out_map(
    votes: MemberVotes,
    gold: LabelledText,
    given: Mapping[str, str],
    other_labels: str,
    on_mapped: OnMapped | None = None,
) -> dict[str, str]:
    """The `given` map, completed to cover each of the member's labels.

    other_labels: the vote's setting, for labels that fall on no gold label.
    """
    meanings = _meanings(votes, gold, given, other_labels)
    if on_mapped is not None:
        on_mapped(votes.name, meanings)
    return {**given, **{each.label: each.meant for each in meanings}}


def _meanings(
    votes: MemberVotes, gold: LabelledText, given: Mapping[str, str], other_labels: str
) -> list[Meaning]:
    totals, hits = _meetings(votes, gold)
    labels = {label for _, _, label in gold.entities}
    own = sorted({*votes.labels, *totals}, key=lambda label: (-totals[label], label))
    if strangers := sorted(set(given) - set(own)):
        warn(
            f"The label map of {votes.name} names {', '.join(strangers)}, but its "
            f"labels are {', '.join(sorted(own))}."
        )
    found = {
        label: given.get(label)
        or _gold_label(label, totals[label], hits[label], labels)
        for label in own
    }
    only_adds = other_labels == "auto" and labels.isdisjoint(found.values())
    keeps_others = other_labels == "keep" or only_adds
    meanings = []
    for label in own:
        meant = found[label] or (label if keeps_others else OUTSIDE)
        closest = _commonest(hits[label])
        share = hits[label][closest] / totals[label] if closest else 0.0
        is_extra = meant != OUTSIDE and meant not in labels
        meanings.append(
            Meaning(
                label, meant, totals[label], closest, share, label in given, is_extra
            )
        )
    return meanings


def _gold_label(
    label: str, spans: int, hits: Mapping[str, float], labels: set[str]
) -> str | None:
    alike = [each for each in labels if each.casefold() == label.casefold()]
    namesake = label if label in labels else alike[0] if len(alike) == 1 else None
    closest = _commonest(hits)
    if closest is None or hits[closest] < max(_LEAST_HITS, _LEAST_SHARE * spans):
        return namesake
    if namesake and hits[closest] < _CLEAR_LEAD * (hits.get(namesake, 0) + 1):
        return namesake
    return closest


def _commonest(hits: Mapping[str, float]) -> str | None:
    return max(sorted(hits), key=hits.__getitem__, default=None)


def _meetings(
    votes: MemberVotes, gold: LabelledText
) -> tuple[Counter[str], Mapping[str, Mapping[str, float]]]:
    """Each label's spans in annotated text, and how many fall on each gold label."""
    spans = votes.spans.take(~votes.spans.touching(gold.unknown))
    flat, everything = gold.entities.take(in_view(gold.entities)), {}
    if len(flat) < len(gold.entities):
        everything = {(start, end): label for start, end, label in gold.entities}
    entities = list(flat)
    firsts = np.searchsorted(flat.ends, spans.starts, "right").tolist()
    lasts = np.searchsorted(flat.starts, spans.ends).tolist()
    hits: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for (start, end, label), first, last in zip(spans, firsts, lasts, strict=True):
        if (start, end) in everything:
            hits[label][everything[start, end]] += 1
            continue
        for *extent, theirs in entities[first:last]:
            worth = 1.0 if extent == [start, end] else _PARTIAL / (last - first)
            hits[label][theirs] += worth
    return Counter(label for _, _, label in spans), hits
