"""Matching the members' labels with the gold data's."""

from collections import Counter
from collections.abc import Collection, Mapping

from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.limits import MAX_LABELS
from spacy_ga_ensemble.core.spans import OUTSIDE, Spans
from spacy_ga_ensemble.voting.electorate import Voter
from spacy_ga_ensemble.voting.table import MemberVotes, VoteTable

_LABELS_SHOWN = 8
_HINT = "--map-labels works one out."


def gold_labels(table: VoteTable) -> tuple[str, ...]:
    labels = used_labels(table.corpus.entities)
    if not labels:
        raise EnsembleError("The gold data has no entities to learn weights from.")
    if len(labels) > MAX_LABELS:
        raise EnsembleError(
            f"The gold data has {len(labels):,} labels. The limit is {MAX_LABELS:,}."
        )
    return labels


def match_labels(
    table: VoteTable, label_maps: Mapping[str, Mapping[str, str]], other_labels: str
) -> tuple[Voter, ...]:
    """Each member with a label map that accounts for all of its labels."""
    gold = table.corpus.entities
    labels = set(gold_labels(table))
    members = tuple(
        _matched(votes, gold, labels, label_maps.get(votes.name, {}), other_labels)
        for votes in sorted(table.members, key=lambda votes: votes.name)
    )
    known = {label for member in members for label in member.labels}
    if not known & labels:
        raise EnsembleError(
            f"No member knows any of the gold labels ({listed(labels)}). "
            "Give the members label maps."
        )
    if len(known | labels) > MAX_LABELS:
        raise EnsembleError(f"The members have over {MAX_LABELS:,} labels, the limit.")
    if unknown := labels - known:
        warn(f"No member knows the gold labels {listed(unknown)}.")
    return members


def _matched(
    votes: MemberVotes,
    gold: Spans,
    labels: set[str],
    given: Mapping[str, str],
    other_labels: str,
) -> Voter:
    own = {*votes.labels, *used_labels(votes.spans)}
    label_map = dict(given)
    folded = Counter(label.casefold() for label in labels)
    respelled = {
        gold.casefold(): gold for gold in labels if folded[gold.casefold()] == 1
    }
    for label in sorted(own - labels - set(given)):
        if label.casefold() in respelled:
            label_map[label] = respelled[label.casefold()]
    if read := {f"{k} as {v}" for k, v in label_map.items() if k not in given}:
        warn(f"{votes.name} differs from the gold in letter case: read {listed(read)}.")

    if others := own - labels - set(label_map):
        related = any(label_map.get(label, label) in labels for label in own)
        keep = other_labels == "keep" or (other_labels == "auto" and not related)
        if not keep:
            label_map |= dict.fromkeys(others, OUTSIDE)
        fate = "go by majority vote" if keep else "are dropped"
        warn(
            f"{votes.name} has labels that the gold data lacks: {listed(others)}. "
            f"They {fate}.{_advice(votes.spans, gold, others)}"
        )
    known = {label_map.get(label, label) for label in own} - {OUTSIDE}
    return Voter(votes.name, frozenset(known), label_map)


def _advice(spans: Spans, gold: Spans, others: set[str]) -> str:
    """A label map, for the labels that mostly fall on one gold label's entities."""
    at = {(start, end): label for start, end, label in gold}
    totals = Counter(label for _, _, label in spans)
    pairs = Counter((label, at.get((start, end))) for start, end, label in spans)
    likely = {
        f"{own} to {meant}"
        for (own, meant), count in pairs.items()
        if meant and own in others and count > totals[own] / 2
    }
    return f" A label map could send {listed(likely)}; {_HINT}" if likely else ""


def used_labels(spans: Spans) -> tuple[str, ...]:
    return tuple(sorted(spans.labels[i] for i in set(spans.label_ids.tolist())))


def listed(names: Collection[str]) -> str:
    shown, rest = sorted(names)[:_LABELS_SHOWN], len(names) - _LABELS_SHOWN
    return ", ".join(shown) + (f" and {rest} more" if rest > 0 else "")
