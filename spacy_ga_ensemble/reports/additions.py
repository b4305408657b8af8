"""What each member adds to the vote."""

from collections.abc import Iterator

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Keys
from spacy_ga_ensemble.reports.bootstrap import Bootstrap, Difference, Estimate
from spacy_ga_ensemble.voting.candidates import DOUBT_STEPS, Candidates
from spacy_ga_ensemble.voting.tally import Tally

_CANDIDATES_AT_ONCE = 5_000
_RIDGE = 1e-4
_STANCES = 3


def additions(tally: Tally, bootstrap: Bootstrap) -> dict[str, Difference]:
    """The F1 that the vote loses when a member goes and the others stand in for it.

    Merely silencing a member would upset the balance of the weights, and make each
    of two copies look vital. Searching again for each member would take too long.
    """
    trial, electorate = bootstrap.trial, tally.electorate
    candidates = electorate.candidates(trial.spans)
    margins = tally.margins(candidates, trial.text)
    voters = candidates.voters
    votes, knowing = voters.sum(axis=1), electorate.knows.sum(axis=0)

    def scored(margins: Doubles) -> Estimate:
        # Rounded, so that a tie is still one when a copy stands in.
        return bootstrap.estimate(electorate.elect(candidates, margins.round(3))[0])

    everyone, found = scored(margins), {}
    for i, own in enumerate(_irreplaceable_parts(tally, candidates)):
        needed = (knowing - electorate.knows[i]).clip(1, electorate.min_votes or 1)
        stands = votes - voters[:, i] >= needed[candidates.classes]
        without = scored(np.where(stands, margins - own, -np.inf))
        found[electorate.names[i]] = everyone.minus(without)
    return found


def _irreplaceable_parts(tally: Tally, candidates: Candidates) -> Floats:
    """(members, candidates): a member's part in each margin, less the least-squares
    guess at it from the other members' votes. No gold label has a say."""
    count = len(tally.electorate.names)
    size = _STANCES * count + 1
    gram, moments = _RIDGE * np.eye(size), np.zeros((size, count))
    for _, stances, parts in _chunks(tally, candidates):
        gram += stances.T @ stances
        moments += stances.T @ parts
    inverse = np.linalg.inv(gram)
    slopes = inverse @ moments
    for i in range(count):
        # The same regression with the member's own columns held at zero.
        own = slice(_STANCES * i, _STANCES * (i + 1))
        slopes[:, i] -= inverse[:, own] @ np.linalg.solve(
            inverse[own, own], slopes[own, i]
        )
    residuals = np.empty((count, len(candidates)), dtype=np.float32)
    for rows, stances, parts in _chunks(tally, candidates):
        residuals[:, rows] = (parts - stances @ slopes).T
    return residuals


def _chunks(
    tally: Tally, candidates: Candidates
) -> Iterator[tuple[Keys, Doubles, Doubles]]:
    """Some candidates' places, the members' stances on them, and their parts."""
    for first in range(0, len(candidates), _CANDIDATES_AT_ONCE):
        rows = np.arange(first, min(first + _CANDIDATES_AT_ONCE, len(candidates)))
        some = candidates.take(rows)
        against = (some.choices < 0) & tally.electorate.knows.T[some.classes]
        stances = np.stack([some.voters, against, some.doubts / DOUBT_STEPS], axis=2)
        design = np.column_stack([stances.reshape(len(rows), -1), np.ones(len(rows))])
        yield rows, design, tally.contributions(some)
