"""Weights turn members' spans into entities, and explain how."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from statistics import fmean

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Mask
from spacy_ga_ensemble.core.scoring import Entity
from spacy_ga_ensemble.core.spans import (
    ANY_OVERLAP,
    OUTSIDE,
    Spans,
    in_view,
    inner_spans,
)
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.corpus.label_maps import mapped_labels
from spacy_ga_ensemble.voting.calibration import SHARE, Calibration, Election
from spacy_ga_ensemble.voting.electorate import (
    MENTIONS,
    Electorate,
    Tally,
    Voter,
    WeightedTally,
    cues_of,
    majority_tally,
)
from spacy_ga_ensemble.voting.settings import SearchSettings


@dataclass(frozen=True)
class Vote:
    """What one member said about a candidate."""

    member: str
    choice: str | None  # a label or tag, `O`, or None for an abstention
    weight: float  # its part in the margin: negative when against


@dataclass(frozen=True)
class Explanation:
    """The vote on one candidate: an entity, or one token's tag under the token rule."""

    start: int
    end: int
    label: str
    margin: float  # the sum of the votes' weights, plus a stacker's own terms
    outcome: str  # "accepted", or why not
    confidence: float | None  # of the entity, if accepted or below the threshold
    votes: tuple[Vote, ...]
    # What the document's other mentions add. The candidate's voters share it.
    mentions: float = 0.0
    rule: str | None = None  # the rule that decided, if one did

    @property
    def accepted(self) -> bool:
        return self.outcome == "accepted"

    def __str__(self) -> str:
        sure = "" if self.confidence is None else f", confidence {self.confidence:.2f}"
        rule = f" ({self.rule})" if self.rule else ""
        lines = [
            f"{self.label} [{self.start}:{self.end}] {self.outcome}{rule}, "
            f"margin {self.margin:+.3f}{sure}"
        ]
        width = max((len(vote.member) for vote in self.votes), default=0)
        for vote in self.votes:
            said = f"{vote.weight:+.3f} {vote.choice}" if vote.choice else "abstains"
            lines.append(f"  {vote.member:{width}} {said}")
        if self.mentions:
            lines.append(
                f"  Other mentions in the Doc give {self.mentions:+.3f} of that."
            )
        return "\n".join(lines)


@dataclass(frozen=True, eq=False)
class Weights:
    """Everything needed to turn members' spans into entities."""

    tally: Tally
    # Without one, an entity's confidence is its share of the votes.
    calibration: Calibration | None = None
    # The least confidence of an entity. Without one, an entity must beat `O`.
    threshold: float | None = None
    # Labels that the gold data lacked. They get the tokens that the rest leave free.
    majority_labels: tuple[str, ...] = ()
    table: str | None = None  # the fingerprint of the vote table that they came from
    search: State = field(default_factory=dict)  # held-out scores and the GA's history
    # By member, the fingerprint of the model that they were learned for, if known.
    models: Mapping[str, str] = field(default_factory=dict)
    # Whether a share of the votes is scaled by the scores that the voters gave.
    keeps_scores: bool = False
    # By rule member, the labels whose matches come out even where they lose the vote.
    trusted: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def electorate(self) -> Electorate:
        return self.tally.electorate

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(self.electorate.labels + self.majority_labels))

    def with_threshold(self, setting: float | None) -> "Weights":
        """A threshold from a config or an option replaces their own, unless None."""
        return self if setting is None else replace(self, threshold=setting)

    def vote(self, spans: Mapping[str, Spans], text: Text) -> Spans:
        """The entities that win, with their confidence as scores."""
        _, entities = self._election(spans, text)
        if self._least_confidence:
            entities = entities.take(self._sure_enough(entities))
        if self.majority_labels:
            entities = self._joined(entities, self._majority.vote(spans, text), text)
        for member in (m for m in self.electorate.members if m.name in self.trusted):
            labels = sorted(self.trusted[member.name])
            matches = spans[member.name].with_labels(labels, member.label_map)
            if len(matches):
                entities = self._joined(self._lost(matches, entities), entities, text)
        return entities

    def _joined(self, first: Spans, second: Spans, text: Text) -> Spans:
        if not self.electorate.overlaps:
            second = _left_free(second, first, text)
        return Spans.concatenate([first, second])

    def _lost(self, matches: Spans, entities: Spans) -> Spans:
        """Those that are not yet entities, with no confidence.

        A listed name may be part of a longer one, if the others know such names.
        """
        matches = Spans.from_triples(set(matches) - set(entities), matches.labels)
        is_shared = np.isin(matches.labels, self.electorate.labels)[matches.label_ids]
        matches = matches.take(~(is_shared & inner_spans(matches, entities)))
        unscored = replace(matches, scores=np.full(len(matches), np.nan, np.float32))
        return unscored.take(in_view(matches))

    def explain(self, spans: Mapping[str, Spans], text: Text) -> list[Explanation]:
        """The vote on every candidate, in order of start."""
        final = set(self.vote(spans, text))
        found = list(self._explanations(spans, text, final))
        if self.majority_labels:
            found += self._majority._explanations(spans, text, final)
        for i, each in enumerate(found if self.trusted else ()):
            if not each.accepted and (each.start, each.end, each.label) in final:
                found[i] = replace(
                    each, outcome="accepted", confidence=None, rule="trusted rules"
                )
        return sorted(found, key=lambda explanation: explanation.start)

    def uncounted(self, member: str, labels: Iterable[str]) -> list[str]:
        """Those of a member's labels that these weights neither count nor drop."""
        known = self.electorate.members[self.electorate.names.index(member)]
        meant = {label: known.label_map.get(label, label) for label in labels}
        return sorted(k for k, v in meant.items() if v not in {OUTSIDE, *known.labels})

    @cached_property
    def _majority(self) -> "Weights":
        electorate = replace(self.electorate, labels=self.majority_labels)
        tally = majority_tally(electorate)
        return Weights(tally, threshold=self.threshold, keeps_scores=self.keeps_scores)

    @property
    def _least_confidence(self) -> float:
        if self.threshold is None:
            return self.calibration.floor if self.calibration else 0.0
        return self.threshold

    def _election(
        self, spans: Mapping[str, Spans], text: Text
    ) -> tuple[Election, Spans]:
        """With its entities and their confidence, before any threshold."""
        candidates = self.electorate.candidates(spans)
        by_threshold = self.threshold is not None
        election = Election(self.tally, candidates, text, by_threshold=by_threshold)
        found, confidence = election.entities, election.features[:, SHARE]
        if self.calibration is not None:
            confidence = self.calibration.probabilities(election.features, found)
        elif self.keeps_scores:
            confidence = confidence * _given_scores(self.electorate, spans, found)
        return election, Spans(found.labels, found.rows, confidence.astype(np.float32))

    def _sure_enough(self, entities: Spans) -> Mask:
        """Scores are compared as users will see them, in double precision.

        An entity that has none stays.
        """
        return ~(np.asarray(entities.scores, dtype=np.float64) < self._least_confidence)

    def _explanations(
        self, spans: Mapping[str, Spans], text: Text, final: set[Entity]
    ) -> Iterator[Explanation]:
        """final: the entities of the whole vote, which may displace a majority's."""
        tally, electorate = self.tally, self.electorate
        election, elected = self._election(spans, text)
        candidates, margins = election.candidates, election.margins
        is_sure = self._sure_enough(elected)
        is_final = np.array([each in final for each in elected], dtype=bool)
        confidences = _confidences(elected.take(is_final | ~is_sure), electorate.rule)
        winners = _confidences(elected.take(is_final & is_sure), electorate.rule)
        eligible = electorate.eligible(candidates).tolist()
        mentions = np.zeros(len(candidates))
        if isinstance(tally, WeightedTally) and tally.cues is not None:
            mentions += cues_of(candidates, text)[:, MENTIONS] @ tally.cues[MENTIONS]
        shares = candidates.voters / candidates.voters.sum(axis=1, keepdims=True)
        contributions = tally.contributions(candidates) + shares * mentions[:, None]
        contributions += 0.0  # no negative zero
        extents = set()
        for i in np.lexsort((-margins, candidates.ends, candidates.starts)).tolist():
            start, end, voted = candidates.rows[i].tolist()
            label = electorate.labels[electorate.class_labels[voted]]
            # A token's `B-` and `I-` tags share a label, and only the first one wins.
            key = None if (start, end, label) in extents else (start, end, label)
            extents.add((start, end, label))
            if not eligible[i]:
                outcome = "too few votes"
            elif key in winners:
                outcome = "accepted"
            elif key in confidences:
                outcome = "below the threshold"
            else:
                outcome = "lost to O" if margins[i] <= 0 else "lost to a rival"
            silent = [OUTSIDE if each else None for each in electorate.knows[:, voted]]
            choices = [
                electorate.classes[choice] if choice >= 0 else silent[member]
                for member, choice in enumerate(candidates.choices[i].tolist())
            ]
            confidence = confidences.get(key, math.nan) if key else math.nan
            yield Explanation(
                start,
                end,
                electorate.classes[voted],
                float(margins[i]),
                outcome,
                None if math.isnan(confidence) or not eligible[i] else confidence,
                tuple(map(Vote, electorate.names, choices, contributions[i].tolist())),
                float(mentions[i]),
            )


def _given_scores(
    electorate: Electorate, spans: Mapping[str, Spans], entities: Spans
) -> Doubles:
    """The mean of the scores that members gave each entity.

    Without any it is 1, or NaN where a member decides alone, and a share says nothing.
    """
    given = defaultdict(list)
    for member, knows in zip(electorate.members, electorate.knows, strict=True):
        if knows.any() and spans[member.name].scores is not None:
            own = spans[member.name].with_labels(entities.labels, member.label_map)
            assert own.scores is not None
            for entity, score in zip(own, own.scores.clip(0, 1).tolist(), strict=True):
                if not math.isnan(score):
                    given[entity].append(score)
    knowing = Counter(label for each in electorate.members for label in each.labels)
    unscored = {label: [1.0 if n > 1 else math.nan] for label, n in knowing.items()}
    return np.array([fmean(given.get(e) or unscored[e[2]]) for e in entities])


def _confidences(entities: Spans, rule: str) -> dict[Entity, float]:
    """By the extent and label of the candidates that the entities are made of."""
    assert entities.scores is not None
    scored = zip(entities, entities.scores.tolist(), strict=True)
    if rule == "span":
        return dict(scored)
    return {
        (token, token + 1, label): score
        for (start, end, label), score in scored
        for token in range(start, end)
    }


def _left_free(spans: Spans, taken: Spans, text: Text) -> Spans:
    steps = np.zeros(len(text) + 1, dtype=np.int32)
    steps[taken.starts] += 1
    steps[taken.ends] -= 1
    return spans.take(~spans.touching(steps.cumsum()[:-1] > 0))


def majority_weights(
    spans: Mapping[str, Spans],
    known: Mapping[str, Sequence[str] | None],
    settings: SearchSettings,
) -> Weights:
    """A member whose labels are not `known` votes on all that any member proposed."""
    maps = {name: dict(settings.label_maps.get(name, {})) for name in spans}
    proposed = {name: mapped_labels(spans[name].labels, maps[name]) for name in spans}
    everything = frozenset[str]().union(*proposed.values())
    voters = []
    for name, own in proposed.items():
        listed = known[name]
        labels = everything if listed is None else mapped_labels(listed, maps[name])
        voters.append(Voter(name, labels | own, maps[name]))
    nested = bool(settings.spans_key)
    return majority_of(tuple(voters), settings.rule, settings.min_votes, nested)


@lru_cache(maxsize=256)  # an untrained vote asks for each batch
def majority_of(
    voters: tuple[Voter, ...], rule: str, min_votes: int | None, nested: bool
) -> Weights:
    """One member, one vote, on every label that any of them knows."""
    labels = tuple({label for voter in voters for label in voter.labels})
    overlaps = ANY_OVERLAP if nested else frozenset()
    electorate = Electorate(rule, labels, voters, min_votes, overlaps)
    return Weights(majority_tally(electorate))
