"""Splitting a text for cross-validation."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Mask, bounds_of
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.text import Text


def assign_folds(text: Text, folds: int, unknown: Mask | None = None) -> Ints:
    """The fold of each sentence: contiguous blocks with about equal token counts.

    Blocks end where documents do, unless there are fewer documents than folds.
    Neighbouring documents share names, so shuffled folds would flatter a member
    that memorises. Tokens marked `unknown` do not count.
    """
    if folds < 2:
        raise EnsembleError(f"Cross-validation needs at least 2 folds, not {folds}.")
    known_before = bounds_of(np.ones(len(text)) if unknown is None else ~unknown)
    # Positions are counted in known tokens, so unannotated stretches take no room.
    sentences = known_before[text.sentence_bounds]
    units = np.unique(known_before[text.document_bounds])
    if len(units) - 1 < folds:
        units = np.unique(sentences)
    if len(units) - 1 < folds:
        raise EnsembleError(
            f"Too few sentences: the corpus has {len(units) - 1}, and {folds} "
            f"folds need at least {folds}. Label more text, or use fewer folds."
        )
    cuts = [0]
    for fold in range(1, folds):
        nearest = int(np.abs(units - float(units[-1]) * fold / folds).argmin())
        # Each fold keeps at least one unit, however uneven the units are.
        cuts.append(min(max(nearest, cuts[-1] + 1), len(units) - 1 - (folds - fold)))
    return np.searchsorted(units[cuts[1:]], sentences[:-1], "right").astype(np.int32)
