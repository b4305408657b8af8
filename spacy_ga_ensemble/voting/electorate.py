"""Who votes, on which labels, and under which rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Ints, Mask, bounds_of
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.nesting import CROSSES, KINDS, Overlap
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.voting.candidates import Candidates
from spacy_ga_ensemble.voting.counting import NO_OVERLAP, choose_winners, join_winners

_NO_SCORES = np.empty(0, dtype=np.float32)
_MEANINGS_KEPT = 10_000


def check_takes_overlaps(rule: str) -> None:
    if rule != "span":
        raise EnsembleError(
            "A token has one tag, so the token rule and the strategies that use it "
            "cannot take nested entities. Use the span rule, or no spans key."
        )


@dataclass(frozen=True)
class Voter:
    name: str
    labels: frozenset[str]  # the labels it knows, after its label map
    label_map: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Electorate:
    """Members go in order of name, so no result depends on how they were listed."""

    rule: str  # "span" or "token"
    labels: tuple[str, ...]
    members: tuple[Voter, ...]
    min_votes: int | None = None
    overlaps: frozenset[Overlap] = frozenset()  # those that entities may have

    def __post_init__(self) -> None:
        if self.overlaps:
            check_takes_overlaps(self.rule)
        members = sorted(self.members, key=lambda member: member.name)
        object.__setattr__(self, "members", tuple(members))
        object.__setattr__(self, "labels", tuple(sorted(self.labels)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(member.name for member in self.members)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """What a member can vote for, besides `O`: labels, or IOB2 tags."""
        prefixes = ("B-", "I-") if self.rule == "token" else ("",)
        return tuple(prefix + label for label in self.labels for prefix in prefixes)

    @cached_property
    def class_labels(self) -> Ints:
        labels = np.arange(len(self.labels), dtype=np.int32)
        return labels.repeat(2) if self.rule == "token" else labels

    @cached_property
    def continues(self) -> Mask:
        """The classes that extend an entity."""
        return (np.arange(len(self.classes)) % 2 == 1) & (self.rule == "token")

    @cached_property
    def knows(self) -> Mask:
        """(members, classes): a member abstains where this is false."""
        known = [[label in m.labels for label in self.labels] for m in self.members]
        return np.array(known, dtype=bool).take(self.class_labels, axis=1)

    @cached_property
    def admitted(self) -> Mask:
        """`overlaps`, as `choose_winners` takes them."""
        if not self.overlaps:
            return NO_OVERLAP
        places: dict[str, int | slice] = {name: i for i, name in enumerate(self.labels)}
        admitted = np.zeros((len(KINDS), len(places), len(places)), dtype=bool)
        places[""] = slice(None)
        for kind, outer, other in self.overlaps:
            if outer in places and other in places:
                admitted[KINDS.index(kind), places[outer], places[other]] = True
        admitted[CROSSES:] |= admitted[CROSSES:].swapaxes(1, 2)
        return admitted

    def without(self, names: Sequence[str]) -> "Electorate":
        return replace(
            self, members=tuple(m for m in self.members if m.name not in names)
        )

    def candidates(self, spans: Mapping[str, Spans]) -> Candidates:
        """Line up each member's spans, which are in its own labels and any order."""
        if missing := [name for name in self.names if name not in spans]:
            raise EnsembleError(
                f"The vote needs the spans of {', '.join(missing)}. "
                f"It was given: {', '.join(sorted(spans)) or 'none'}."
            )
        total = sum(len(spans[name]) for name in self.names)
        votes = np.empty((total, 4), dtype=np.int32)
        scores = np.empty(total, dtype=np.float32)
        count = 0
        for member, name in enumerate(self.names):
            own = spans[name]
            if len(own):
                given = _NO_SCORES if own.scores is None else own.scores
                meant = self._meanings(member, own.labels)
                count = _add_votes(
                    votes,
                    scores,
                    count,
                    own.rows,
                    np.ascontiguousarray(given),
                    meant,
                    member,
                )
        votes, scores = votes[:count], scores[:count]
        if self.rule == "token":
            votes, scores = _token_votes(votes, scores)
        return Candidates.gather(votes, scores, len(self.members))

    @cached_property
    def _known_meanings(self) -> dict[tuple[int, tuple[str, ...]], Ints]:
        return {}

    def _meanings(self, member: int, labels: tuple[str, ...]) -> Ints:
        """The label that the member means by each of its own, or -1 for no vote."""
        meanings = self._known_meanings.get((member, labels))
        if meanings is None:
            voter = self.members[member]
            ids = {
                name: i for i, name in enumerate(self.labels) if name in voter.labels
            }
            meant = [ids.get(voter.label_map.get(own, own), -1) for own in labels]
            meanings = np.array(meant, dtype=np.int32)
            if len(self._known_meanings) < _MEANINGS_KEPT:
                self._known_meanings[member, labels] = meanings
        return meanings

    def eligible(self, candidates: Candidates) -> Mask:
        """Those with `min_votes` voters, or with every member that knows the label."""
        needed = np.minimum(self.min_votes or 1, self.knows.sum(axis=0))
        return candidates.voters.sum(axis=1) >= needed[candidates.classes]

    def elect(
        self, candidates: Candidates, margins: Doubles, floor: float = 0.0
    ) -> tuple[Spans, Ints]:
        """The entities, and the candidate with the least margin in each."""
        if self.min_votes:
            margins = np.where(self.eligible(candidates), margins, -np.inf)
        winners = choose_winners(
            candidates.rows, margins.reshape(-1, 1), floor, self.admitted
        )
        rows, weakest = join_winners(
            candidates.rows, winners.ravel(), margins, self.class_labels, self.continues
        )
        return Spans(self.labels, rows), weakest


@compiled
def _add_votes(
    votes: Ints,
    scores: Floats,
    count: int,
    rows: Ints,
    given_scores: Floats,
    meanings: Ints,
    member: int,
) -> int:
    for i in range(len(rows)):
        label = meanings[rows[i, 2]]
        if label >= 0 and rows[i, 0] < rows[i, 1]:
            votes[count, 0], votes[count, 1] = rows[i, 0], rows[i, 1]
            votes[count, 2], votes[count, 3] = label, member
            scores[count] = given_scores[i] if len(given_scores) else 1
            count += 1
    return count


def _token_votes(votes: Ints, scores: Floats) -> tuple[Ints, Floats]:
    lengths = votes[:, 1] - votes[:, 0]
    tokens = votes.repeat(lengths, axis=0)
    offsets = np.arange(len(tokens)) - bounds_of(lengths)[:-1].repeat(lengths)
    tokens[:, 0] += offsets
    tokens[:, 1] = tokens[:, 0] + 1
    tokens[:, 2] = 2 * tokens[:, 2] + (offsets > 0)
    return tokens, scores.repeat(lengths)
