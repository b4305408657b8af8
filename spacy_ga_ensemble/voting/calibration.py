"""The winners of a vote, and from how each won, the probability that it is right."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Mask
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.voting.counting import (
    DOUBT_STEPS,
    OVERLAPPING,
    Candidates,
    Choices,
    Doubts,
)
from spacy_ga_ensemble.voting.electorate import Tally

# The columns of `Election.features`, and the coefficients that little data stays near.
PRIOR = {
    "bias": -2.0,
    "share": 4.0,  # of the members that know the label, those that voted for it
    "unanimous": 0.0,
    "rivals": 0.0,  # the share that gave the extent another label
    "overlaps": 0.0,  # the share that proposed an overlapping extent
    "doubt": 0.0,  # the voters' mean of 1 - score
    "lead": 0.0,  # the margin, in units of all the weight there is
    "deficit": 0.0,  # the same, for a candidate that lost to `O`
    "length": 0.0,
    "scores": 0.0,  # the log odds of the members' mean score, where silence is 0
}
SHARE, _SCORES = map(list(PRIOR).index, ("share", "scores"))
_PENALTY = 0.3
_LABEL_PENALTY = 5.0
_SUREST = 0.99

# What our taggers' scores are worth on new text, in any language and at any size.
BY_SCORES = dict.fromkeys(PRIOR, 0.0) | {"bias": 0.15, "scores": 0.75}
# Held-out training text often says otherwise, and is then usually wrong. So it moves
# those coefficients little, and all of it counts as no more than so many entities.
_SCORES_PENALTY, _SCORES_LABEL_PENALTY = 300.0, 100.0
_MOST_ENTITIES = 10_000
# For `new_text_shift`: the entities at which it is 0, and between which it rises.
_EVEN_ENTITIES, _SHIFT_RANGE = 600, (100, 3000)
_SHIFT_SLOPE = 0.15

# An entity lowers F-beta if its probability is under F / (1 + beta²). A vote whose F
# is below this one is taken to have it, lest it accept anything at all.
LOWEST_F = 0.2


class Election:
    """One tally's vote on some candidates. Tagging and calibrating both hold one."""

    def __init__(
        self, tally: Tally, candidates: Candidates, text: Text, *, by_threshold: bool
    ) -> None:
        """by_threshold: keep the losers to `O` too, for a threshold to decide on.

        Under the token rule those would change the winners' extents, so they stay out.
        """
        electorate = tally.electorate
        floor = -np.inf if by_threshold and electorate.rule == "span" else 0.0
        self.candidates, self.margins = candidates, tally.margins(candidates, text)
        self.entities, self.weakest = electorate.elect(candidates, self.margins, floor)
        # (entities, features): each entity is as sure as its weakest candidate.
        self.features = np.empty((len(self.entities), len(PRIOR)))
        _features(
            self.entities.rows,
            self.weakest,
            candidates.rows,
            candidates.choices,
            candidates.doubts,
            self.margins,
            tally.scales,
            electorate.knows,
            self.features,
        )


@compiled
def _features(
    entities: Ints,
    weakest: Ints,
    rows: Ints,
    choices: Choices,
    doubts: Doubts,
    margins: Doubles,
    scales: Doubles,
    knows: Mask,
    features: Doubles,
) -> None:
    for entity in range(len(weakest)):
        candidate = weakest[entity]
        voted = rows[candidate, 2]
        knowing = voters = rivals = overlaps = 0
        doubt = np.int64(0)
        for member in range(choices.shape[1]):
            choice = choices[candidate, member]
            if knows[member, voted]:
                knowing += 1
                voters += choice == voted
                rivals += choice >= 0 and choice != voted
                overlaps += choice <= OVERLAPPING
                doubt += np.int64(doubts[candidate, member])
        lead = margins[candidate] / scales[voted]
        row = features[entity]
        row[0] = 1
        row[1] = voters / knowing
        row[2] = voters == knowing
        row[3] = rivals / knowing
        row[4] = overlaps / knowing
        row[5] = doubt / (voters * DOUBT_STEPS)
        row[6] = max(lead, 0.0)
        row[7] = min(lead, 0.0)
        row[8] = math.log(entities[entity, 1] - entities[entity, 0])
        total = voters - doubt / DOUBT_STEPS
        mean = min(max(total / knowing, 1 - _SUREST), _SUREST)
        row[9] = math.log(mean / (1 - mean))


@dataclass(frozen=True, eq=False)
class Calibration:
    """A logistic model over an election's features, with a bias for each label."""

    coefficients: Doubles  # in the order of `PRIOR`
    label_biases: Doubles  # in the order of the electorate's labels
    floor: float = 0.0  # the least confidence of an entity, where no threshold is set

    def probabilities(self, features: Doubles, entities: Spans) -> Doubles:
        """That each entity is right. As in `cue_margins`, BLAS takes no part."""
        logits = (features * self.coefficients).sum(axis=1)
        logits += self.label_biases[entities.label_ids]
        return (1 + np.tanh(logits / 2)) / 2


def new_text_shift(entities: int) -> float:
    """The log odds that taggers' entities gain, from held-out folds to new text.

    The saved taggers learn from more text than those of the folds. But the folds of a
    small corpus are far more like each other than like new text, which outweighs that.
    """
    return _SHIFT_SLOPE * math.log(np.clip(entities, *_SHIFT_RANGE) / _EVEN_ENTITIES)


def fit_calibration(
    features: Doubles,
    entities: Spans,
    correct: Mask | Doubles,
    importance: Doubles,
    credence: Sequence[float] = (0,),
    shift: float = 0.0,
) -> Calibration:
    """The most probable coefficients, under a Gaussian prior.

    correct: whether each entity is, or the probability that it is.
    credence: by member, how far its scores can be taken at their word.
    shift: added to the fitted log odds, if any member has credence.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    labels = len(entities.labels)
    design = np.hstack([features, np.eye(labels)[entities.label_ids]])
    centre, penalties = PRIOR, [_PENALTY, _LABEL_PENALTY]
    if any(credence):
        importance = importance / (1 + importance.sum() / _MOST_ENTITIES)
        penalties[1] = _SCORES_LABEL_PENALTY
    else:
        design[:, _SCORES] = 0
    if all(credence):
        centre, penalties[0] = BY_SCORES, _SCORES_PENALTY
    prior = np.array([*centre.values()] + [0.0] * labels)
    penalty = np.repeat(penalties, [len(PRIOR), labels])

    def loss(coefficients: Doubles) -> tuple[float, Doubles]:
        logits, shift = design @ coefficients, coefficients - prior
        misfit = importance @ (np.logaddexp(0, logits) - correct * logits)
        slope = (importance * (expit(logits) - correct)) @ design
        return float(misfit + penalty @ shift**2 / 2), slope + penalty * shift

    def curvature(coefficients: Doubles) -> Doubles:
        probabilities = expit(design @ coefficients)
        spread = importance * probabilities * (1 - probabilities)
        return (design.T * spread) @ design + np.diag(penalty)

    fitted = minimize(loss, prior, jac=True, hess=curvature, method="trust-exact").x
    fitted[0] += shift * any(credence)
    coefficients, biases = np.split(fitted.round(4), [len(PRIOR)])
    return Calibration(coefficients, biases)
