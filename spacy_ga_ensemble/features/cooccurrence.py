"""Word vectors from raw text: which words stand beside which, compressed."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, Keys, owners_of
from spacy_ga_ensemble.features.hashing import EDGE
from spacy_ga_ensemble.features.templates.spelling import FOLDED, SHAPE, SUFFIXES

_DIMENSIONS = 50
# What is counted as a word's context: a field of `Spelling`, and an offset.
_CONTEXTS = (
    *((FOLDED, offset) for offset in (-2, -1, 1, 2)),
    *((SHAPE, offset) for offset in (-1, 0, 1)),
    *((SUFFIXES + 1, offset) for offset in (-1, 1)),
)
# As in Levy, Goldberg & Dagan (2015): it stops rare contexts from dominating.
_CONTEXT_SMOOTHING = 0.75


def context_vectors(
    spelling: Keys, word_ids: Ints, sentence_bounds: Ints, rows: Ints
) -> Floats:
    """The truncated SVD of positive pointwise mutual information.

    `spelling` is (fields, distinct words), and `rows` gives each distinct word's row
    in the result.
    """
    from scipy import sparse
    from sklearn.utils.extmath import randomized_svd
    from threadpoolctl import threadpool_limits

    sentences = owners_of(sentence_bounds)
    token_rows = rows[word_ids]
    ones = np.ones(len(word_ids), dtype=np.float32)
    blocks = []
    for field, offset in _CONTEXTS:
        values, ids = np.unique(np.append(spelling[field], EDGE), return_inverse=True)
        inside = np.roll(sentences, -offset) == sentences
        contexts = ids[np.where(inside, np.roll(word_ids, -offset), -1)]
        shape = (rows.max() + 1, len(values))
        blocks.append(sparse.csr_matrix((ones, (token_rows, contexts)), shape))
    counts = sparse.hstack(blocks).tocoo()
    by_word = np.bincount(counts.row, counts.data)
    by_context = np.bincount(counts.col, counts.data) ** _CONTEXT_SMOOTHING
    expected = by_word[counts.row] * by_context[counts.col] / by_context.sum()
    information = np.maximum(np.log(counts.data / expected), 0)
    information *= by_context[counts.col] > 1  # a context seen once joins no words
    lengths = np.sqrt(np.bincount(counts.row, information**2)) + 1e-9
    counts.data = (information / lengths[counts.row]).astype(np.float32)
    with threadpool_limits(1):
        left, strengths, _ = randomized_svd(counts.tocsr(), _DIMENSIONS, random_state=0)
    return left * np.sqrt(strengths)
