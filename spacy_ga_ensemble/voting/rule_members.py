"""What becomes of a user's rules in a vote.

Rules are written for text that the gold lacks, such as a list of names that it never
mentions. So they lose their say only where the gold shows that they are wrong.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from spacy_ga_ensemble.core.errors import option, warn
from spacy_ga_ensemble.core.scoring import Entity
from spacy_ga_ensemble.voting.electorate import Voter
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.weights import Weights

_FORGIVEN = 2  # wrong matches, as gold has slips too. It bounds what trust can cost.
_ALWAYS = f"To make every match an entity, give the rules to {option('always')}."


def trusted_labels(
    table: VoteTable, members: Sequence[Voter]
) -> dict[str, tuple[str, ...]]:
    """By rule member, the labels on which the gold says next to nothing against it."""
    trusted = {
        member.name: tuple(x for x in sorted(member.labels) if wrong[x] <= _FORGIVEN)
        for member, _, wrong in _judged(table, members)
    }
    return {name: labels for name, labels in trusted.items() if labels}


def useful_rules(table: VoteTable, members: Sequence[Voter]) -> list[str]:
    """Those with a label that is not mostly wrong. New text may need their matches."""
    return [
        member.name
        for member, right, wrong in _judged(table, members)
        if any(wrong[x] <= right[x] + _FORGIVEN for x in member.labels)
    ]


def _judged(
    table: VoteTable, members: Sequence[Voter]
) -> Iterator[tuple[Voter, Counter[str], Counter[str]]]:
    """Each rule member, with its right and its wrong matches by label.

    Under a label that the gold lacks, a match is wrong only if it touches an entity.
    A part of an entity of its own label, such as a surname, is neither.
    """
    rules = {votes.name: votes.spans for votes in table.members if votes.is_rules}
    for member in (each for each in members if each.name in rules):
        gold = set(table.corpus.entities)
        labels, taken = {label for *_, label in gold}, _labelled_tokens(gold)
        spans = rules[member.name].with_labels(sorted(member.labels), member.label_map)
        right, wrong = Counter[str](), Counter[str]()
        for start, end, label in spans.take(~spans.touching(table.corpus.unknown)):
            tokens = range(start, end)
            if label in labels:
                right[label] += (start, end, label) in gold
                wrong[label] += not taken.issuperset(product(tokens, [label]))
            else:
                wrong[label] += not taken.isdisjoint(product(tokens, labels))
        yield member, right, wrong


def _labelled_tokens(entities: Iterable[Entity]) -> set[tuple[int, str]]:
    return {(i, label) for start, end, label in entities for i in range(start, end)}


def warn_of_lost_matches(table: VoteTable, weights: Weights) -> None:
    """Of each rule member that was pruned, or that the vote overrules in this text."""
    if not (rules := [votes for votes in table.members if votes.is_rules]):
        return
    voters = {member.name: member for member in weights.electorate.members}
    taken = _labelled_tokens(weights.vote(table.spans, table.corpus.text))
    for votes in rules:
        if (member := voters.get(votes.name)) is None:
            warn(
                f"The rules {votes.name!r} are pruned, since the gold bears out too "
                f"few of their matches. {_ALWAYS}"
            )
            continue
        matches = set(votes.spans.with_labels(weights.labels, member.label_map))
        if lost := sum(not _labelled_tokens([each]) <= taken for each in matches):
            warn(
                f"The rules {votes.name!r} are outvoted on {lost:,} of their "
                f"{len(matches):,} matches in this text. {_ALWAYS}"
            )
