"""Splitting a text for cross-validation."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.text import Text


def assign_folds(text: Text, folds: int) -> Ints:
    """The fold of each sentence: contiguous blocks with about equal token counts.

    Blocks end where documents do, unless there are fewer documents than folds.
    Neighbouring documents share names, so shuffled folds would flatter a member
    that memorises.
    """
    if folds < 2:
        raise EnsembleError(f"Cross-validation needs at least 2 folds, not {folds}.")
    if text.sentence_count < folds:
        raise EnsembleError(
            f"Too few sentences: the corpus has {text.sentence_count}, and {folds} "
            f"folds need at least {folds}. Label more text, or use fewer folds."
        )
    units = np.unique(text.document_bounds)
    if len(units) - 1 < folds:
        units = text.sentence_bounds
    cuts = [0]
    for fold in range(1, folds):
        nearest = int(np.abs(units - len(text) * fold / folds).argmin())
        # Each fold keeps at least one unit, however uneven the units are.
        cuts.append(min(max(nearest, cuts[-1] + 1), len(units) - 1 - (folds - fold)))
    found = np.searchsorted(units[cuts[1:]], text.sentence_bounds[:-1], side="right")
    return found.astype(np.int32)
