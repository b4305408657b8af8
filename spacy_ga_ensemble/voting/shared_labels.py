"""Matching the members' labels with one another's, where there is no gold."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.limits import MAX_LABELS
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.voting.electorate import Electorate, Voter
from spacy_ga_ensemble.voting.label_meanings import OnMapped, worked_out_map
from spacy_ga_ensemble.voting.label_sets import listed, used_labels
from spacy_ga_ensemble.voting.table import VoteTable

LabelMaps = Mapping[str, Mapping[str, str]]

# Each member with labels of its own is compared with a vote of this many others.
_MEMBERS_COMPARED = 10


def shared_labels(members: Iterable[Voter]) -> tuple[str, ...]:
    """Those that at least two members know."""
    knowing = Counter(label for member in members for label in member.labels)
    return tuple(sorted(label for label, count in knowing.items() if count > 1))


def match_each_other(
    table: VoteTable, label_maps: LabelMaps, other_labels: str
) -> tuple[Voter, ...]:
    """other_labels: unless it is "drop", a label that one member knows is kept."""
    members = _voters(table, label_maps)
    shared = set(shared_labels(members))
    likely = agreed_maps(table, label_maps, table.names)
    matched = []
    for member in members:
        given = label_maps.get(member.name, {})
        if read := {
            f"{k} as {v}" for k, v in member.label_map.items() if k not in given
        }:
            warn(
                f"{member.name} differs from the others in letter case: "
                f"read {listed(read)}."
            )
        if len(members) > 1 and (lone := member.labels - shared - {*given.values()}):
            meant = likely.get(member.name, {})
            advice = {f"{k} to {meant[k]}" for k in lone if meant.get(k, k) != k}
            warn(
                f"Only {member.name} has the labels {listed(lone)}. They "
                + ("are dropped." if other_labels == "drop" else "are kept unchecked.")
                + f" A label map could send {listed(advice)}." * bool(advice)
            )
            if other_labels == "drop":
                label_map = {**member.label_map, **dict.fromkeys(lone, OUTSIDE)}
                member = Voter(member.name, member.labels - lone, label_map)
        matched.append(member)
    return tuple(matched)


def agreed_maps(
    table: VoteTable,
    label_maps: LabelMaps,
    names: Collection[str],
    on_mapped: OnMapped | None = None,
) -> dict[str, dict[str, str]]:
    """The maps, completed for each label that only one of the `names` knows.

    Such a label takes the name that the other members give to the same words. Members
    with the most labels go first, as a finer label maps to a coarser one.
    """
    maps = {name: dict(each) for name, each in label_maps.items()}
    members = _voters(table, maps)
    for votes in sorted(table.members, key=lambda m: (-len(m.labels), m.name)):
        (own,) = (each for each in members if each.name == votes.name)
        others = [each for each in members if each is not own]
        shared = set(shared_labels(members))
        if votes.name not in names or not others or own.labels <= shared:
            continue
        given = maps.get(votes.name, {})
        settled = {k: own.label_map.get(k, k) for k in {*votes.labels, *own.label_map}}
        settled = {k: v for k, v in settled.items() if v in shared or k in given}
        asked = replace(votes, labels=tuple(sorted({*votes.labels} - {*settled})))
        asked = replace(asked, spans=votes.spans.with_labels(asked.labels))
        found = worked_out_map(asked, _plurality(table, others), {}, "keep", on_mapped)
        maps[votes.name] = {**given, **{k: v for k, v in found.items() if k != v}}
        members = _voters(table, maps)
    return maps


def _voters(table: VoteTable, label_maps: LabelMaps) -> tuple[Voter, ...]:
    """Labels that differ only in letter case take the commonest spelling."""
    meant = {
        votes.name: {
            label: label_maps.get(votes.name, {}).get(label, label)
            for label in (*votes.labels, *used_labels(votes.spans))
        }
        for votes in table.members
    }
    using = Counter(
        meant[votes.name][label]
        for votes in table.members
        for label in used_labels(votes.spans)
    )
    labels = {label for own in meant.values() for label in own.values()} - {OUTSIDE}
    if len(labels) > MAX_LABELS:
        raise EnsembleError(f"The members have over {MAX_LABELS:,} labels, the limit.")
    usual: dict[str, str] = {}
    for label in sorted(labels, key=lambda label: (-using[label], label)):
        usual.setdefault(label.casefold(), label)
    members = []
    for name, own in sorted(meant.items()):
        own = {k: usual[v.casefold()] if v in labels else v for k, v in own.items()}
        changed = {k: v for k, v in own.items() if k != v}
        label_map = {**label_maps.get(name, {}), **changed}
        members.append(Voter(name, frozenset(own.values()) - {OUTSIDE}, label_map))
    return tuple(members)


def _plurality(table: VoteTable, members: Sequence[Voter]) -> LabelledText:
    """The text, with the members' most proposed spans in place of gold."""
    spans = table.spans
    members = sorted(members, key=lambda m: -len(spans[m.name]))[:_MEMBERS_COMPARED]
    labels = {label for member in members for label in member.labels}
    electorate = Electorate("span", tuple(labels), tuple(members))
    candidates = electorate.candidates(spans)
    entities, _ = electorate.elect(candidates, candidates.voters.sum(axis=1) * 1.0)
    text = table.corpus.text
    return LabelledText(text, entities, np.zeros(len(text), dtype=bool))
