"""Who voted for what, with which weight, and by what margin."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.core.spans import OUTSIDE, Spans
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.voting.candidates import Candidates
from spacy_ga_ensemble.voting.cues import MENTIONS, cues_of
from spacy_ga_ensemble.voting.tally import Tally, WeightedTally


@dataclass(frozen=True)
class Vote:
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

    @property
    def accepted(self) -> bool:
        return self.outcome == "accepted"

    def __str__(self) -> str:
        sure = "" if self.confidence is None else f", confidence {self.confidence:.2f}"
        lines = [
            f"{self.label} [{self.start}:{self.end}] {self.outcome}, "
            f"margin {self.margin:+.3f}{sure}"
        ]
        width = max(len(vote.member) for vote in self.votes)
        for vote in self.votes:
            said = f"{vote.weight:+.3f} {vote.choice}" if vote.choice else "abstains"
            lines.append(f"  {vote.member:{width}} {said}")
        if self.mentions:
            lines.append(
                f"  Other mentions in the Doc give {self.mentions:+.3f} of that."
            )
        return "\n".join(lines)


def explanations(
    tally: Tally,
    candidates: Candidates,
    margins: Doubles,
    text: Text,
    elected: Spans,
    accepted: Spans,
    threshold: float | None,
) -> Iterator[Explanation]:
    """`elected` are the entities before the threshold, and `accepted` those after."""
    electorate = tally.electorate
    confidences = _confidences(tally, elected)
    winners = _confidences(tally, accepted)
    eligible = electorate.eligible(candidates).tolist()
    mentions = np.zeros(len(candidates))
    if isinstance(tally, WeightedTally) and tally.cues is not None:
        mentions = cues_of(candidates, text)[:, MENTIONS] @ tally.cues[MENTIONS] + 0.0
    shares = candidates.voters / candidates.voters.sum(axis=1, keepdims=True)
    contributions = tally.contributions(candidates) + shares * mentions[:, None]
    contributions += 0.0  # no negative zero
    ranked = np.lexsort((-margins, candidates.ends, candidates.starts))
    extents = set()
    for i in ranked.tolist():
        start, end, voted = candidates.rows[i].tolist()
        label = electorate.labels[electorate.class_labels[voted]]
        # A token's `B-` and `I-` tags share a label, and only the first of them wins.
        key = None if (start, end, label) in extents else (start, end, label)
        extents.add((start, end, label))
        if not eligible[i]:
            outcome = "too few votes"
        elif key in winners:
            outcome = "accepted"
        elif key in confidences and threshold is not None:
            outcome = "below the threshold"
        else:
            outcome = "lost to O" if margins[i] <= 0 else "lost to a rival"
        votes = [
            Vote(name, electorate.classes[choice] if choice >= 0 else silent, weight)
            for name, choice, silent, weight in zip(
                electorate.names,
                candidates.choices[i].tolist(),
                [OUTSIDE if knows else None for knows in electorate.knows[:, voted]],
                contributions[i].tolist(),
                strict=True,
            )
        ]
        yield Explanation(
            start,
            end,
            electorate.classes[voted],
            float(margins[i]),
            outcome,
            confidences.get(key) if key and eligible[i] else None,
            tuple(votes),
            float(mentions[i]),
        )


def _confidences(tally: Tally, entities: Spans) -> dict[tuple[int, int, str], float]:
    """By the extent and label of the candidates that the entities are made of."""
    assert entities.scores is not None
    scored = zip(entities, entities.scores.tolist(), strict=True)
    if tally.electorate.rule == "span":
        return dict(scored)
    return {
        (token, token + 1, label): score
        for (start, end, label), score in scored
        for token in range(start, end)
    }
