"""The weights that make some outcomes likeliest, near weights that are trusted already.

F1 is a step function of the weights, and only close votes inform it. Reading margins
as log odds learns from every vote, and sees which members merely repeat others.
"""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.voting.candidates import DOUBT_STEPS
from spacy_ga_ensemble.voting.cues import SIDES, USUAL_CUES
from spacy_ga_ensemble.voting.electorate import Electorate
from spacy_ga_ensemble.voting.evidence import Evidence
from spacy_ga_ensemble.voting.tally import (
    AGAINST,
    MAX_SCORE_WEIGHT,
    SCORE_WEIGHT,
    WeightedTally,
    genes_of,
)

_MAX_STEPS = 100
_UNANIMOUS = 3.0  # the log odds that all the members together usually give


@dataclass(frozen=True)
class Stiffness:
    """Gaussian priors: what it costs to move the weights in each way."""

    overall: float  # all the members' together
    member: float  # one member's, from the rest
    label: float  # all the members' on one label
    single: float  # one member's on one label
    cue: float


def equal_tally(electorate: Electorate) -> WeightedTally:
    """A majority vote with the usual cues, in log odds."""
    genes = genes_of(electorate, np.array(_UNANIMOUS / len(electorate.members)))
    cues = np.array([*USUAL_CUES.values()]) * (electorate.rule == "span")
    if electorate.overlaps:
        # A flat member cannot propose two spans that overlap: excuse its silence.
        cues = np.append(cues, np.full(len(SIDES) * len(genes), genes[0, 0]))
    return WeightedTally(electorate, genes, cues)


def likeliest_tally(
    evidence: Evidence,
    truth: Doubles,
    importance: Doubles,
    cutoff: float,
    prior: WeightedTally,
    stiffness: Stiffness,
) -> WeightedTally:
    """truth, importance: how surely each candidate is right, and how much it counts.

    A margin of 0 comes out at the probability `cutoff`.
    """
    from scipy import sparse
    from scipy.optimize import minimize
    from scipy.special import expit

    electorate, used = evidence.electorate, importance > 0
    candidates, cues = evidence.candidates.take(used), evidence.cues[used]
    right = 2 * (1 - cutoff) * (importance * truth)[used]
    weights = right + 2 * cutoff * (importance * (1 - truth))[used]

    members, classes = electorate.knows.shape
    rows, voters = candidates.voters.nonzero()
    places = rows, voters * classes + candidates.classes[rows]
    votes, doubts = (
        sparse.csr_array((values, places), (len(candidates), members * classes))
        for values in (
            np.ones(len(rows)),
            candidates.doubts[rows, voters] / DOUBT_STEPS,
        )
    )
    doubts.eliminate_zeros()
    silent = (candidates.choices < 0) & electorate.knows.T[candidates.classes]
    silences = sparse.csr_array(silent, dtype=np.float64)
    assert prior.cues is not None
    start = np.append(prior.genes, prior.cues)

    def unpacked(flat: Doubles) -> tuple[Doubles, Doubles]:
        return flat[: prior.genes.size].reshape(members, -1), flat[prior.genes.size :]

    def loss(flat: Doubles) -> tuple[float, Doubles]:
        genes, cue_weights = unpacked(flat)
        support, trust = genes[:, :AGAINST], genes[:, SCORE_WEIGHT:]
        logits = votes @ support.ravel() - doubts @ (support * trust).ravel()
        logits += cues @ cue_weights - silences @ genes[:, AGAINST]
        errors = weights * expit(logits) - right
        doubted = (errors @ doubts).reshape(members, classes)
        slopes = np.column_stack(
            [
                (errors @ votes).reshape(members, classes) - doubted * trust,
                -errors @ silences,
                -(doubted * support).sum(axis=1),
            ]
        )
        pull = _pull(*unpacked(flat - start), stiffness)
        misfit = weights @ np.logaddexp(0, logits) - right @ logits
        return misfit + pull @ (flat - start) / 2, np.append(
            slopes, errors @ cues
        ) + pull

    row = [(0, None)] * (classes + 1) + [(0, MAX_SCORE_WEIGHT)]
    fitted = minimize(
        loss,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=row * members + [(None, None)] * len(prior.cues),
        options={"maxiter": _MAX_STEPS, "ftol": 1e-6},
    )
    return WeightedTally(electorate, *unpacked(fitted.x))


def _pull(genes: Doubles, cues: Doubles, stiffness: Stiffness) -> Doubles:
    """The priors' slope, at this distance from their centre.

    A member's labels move together, so a rare one follows what the rest have shown.
    """
    support = genes[:, :AGAINST]
    members, classes = support.shape
    by_member = np.column_stack([support.mean(axis=1), genes[:, AGAINST:]])
    overall = by_member.mean(axis=0)
    by_label = support.mean(axis=0) - overall[0]
    single = support - by_member[:, :1] - by_label
    rows = stiffness.overall * overall + stiffness.member * (by_member - overall)
    labels = stiffness.label * members * by_label + stiffness.single * single
    return np.append(
        np.column_stack([rows[:, :1] / classes + labels, rows[:, 1:]]),
        stiffness.cue * cues,
    )
