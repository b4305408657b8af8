"""A starting point for the GAs: the weights that make the gold data likeliest.

F1 is a step function of the weights, and only close votes inform it. Reading margins
as log odds learns from every vote, and sees which members merely repeat others.
"""

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.voting.candidates import DOUBT_STEPS
from spacy_ga_ensemble.voting.evidence import Evidence, f_measure
from spacy_ga_ensemble.voting.tally import AGAINST, SCORE_WEIGHT, genes_of

_MAX_STEPS = 60
# Gaussian priors: members are alike, and no weight is huge.
_SPREAD_PENALTY = 3.0
_SIZE_PENALTY = 0.1


def likeliest_genes(evidence: Evidence, importance: Doubles, beta: float) -> Doubles:
    """Each member gets one weight for its votes, one for its `O`, one for its scores.

    Its classes share the first, so a rare label starts from what the rest have shown.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    electorate = evidence.electorate
    members = len(electorate.members)
    weights = evidence.candidate_importance(importance)
    used = weights > 0
    candidates, correct = evidence.candidates.take(used), evidence.correct[used]
    # A candidate raises F if its probability is above F / (1 + beta²). Weighing the
    # two outcomes like this puts that probability at a margin of 0.
    reachable = f_measure(importance @ evidence.member_counts, beta).max()
    cutoff = max(reachable, 0.1) / (1 + beta**2)
    weights = 2 * weights[used] * np.where(correct, 1 - cutoff, cutoff)

    against = (candidates.choices < 0) & electorate.knows.T[candidates.classes]
    columns = [candidates.voters, -1.0 * against, candidates.doubts / -DOUBT_STEPS]
    design = np.hstack(columns, dtype=np.float32)

    def loss(flat: Doubles) -> tuple[float, Doubles]:
        logits = (design @ flat.astype(np.float32)).astype(np.float64)
        misfit = weights @ (np.logaddexp(0, logits) - correct * logits)
        errors = weights * (expit(logits) - correct)
        rows = flat.reshape(3, members)
        spread = (rows - rows.mean(axis=1, keepdims=True)).ravel()
        pull = _SPREAD_PENALTY * spread + _SIZE_PENALTY * flat
        return misfit + pull @ flat / 2, errors.astype(np.float32) @ design + pull

    start = np.repeat([3 / members, 3 / members, 0], members)
    fitted = minimize(
        loss,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * len(start),
        options={"maxiter": _MAX_STEPS, "ftol": 1e-6},
    )
    support, opposition, discount = fitted.x.reshape(3, members)
    genes = genes_of(electorate, support[:, None])
    genes[:, AGAINST] = opposition
    genes[:, SCORE_WEIGHT] = discount / np.maximum(support, 1e-6)
    return genes
