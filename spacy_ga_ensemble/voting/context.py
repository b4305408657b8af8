"""How the members voted on a candidate's words elsewhere in its document."""

from collections import Counter, defaultdict

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.voting.candidates import Candidates

CONTEXT_FEATURES = (
    "same words, same label",
    "same words, other label",
    "longer name, same label",
    "longer name, other label",
)


def context_features(candidates: Candidates, text: Text) -> Doubles:
    """(candidates, features): the share of the votes that other mentions got.

    A longer name is one that holds a one-word candidate, as a full name holds a
    surname. Letter case is ignored, so headlines learn from the story below them.
    """
    folded = [word.casefold() for word in text.words.distinct]
    words = [folded[i] for i in text.words.ids.tolist()]
    documents = text.document_bounds.searchsorted(candidates.starts, side="right")
    shares = candidates.voters.mean(axis=1).tolist()
    rows = candidates.rows.tolist()
    keys = [
        (document, *words[start:end])
        for document, (start, end, _) in zip(documents.tolist(), rows, strict=True)
    ]

    mentions: defaultdict[tuple[object, ...], Counter[int]] = defaultdict(Counter)
    longer: defaultdict[tuple[object, ...], Counter[int]] = defaultdict(Counter)
    here: defaultdict[tuple[int, int], float] = defaultdict(float)
    for key, (start, end, label), share in zip(keys, rows, shares, strict=True):
        mentions[key][label] += share
        here[start, end] += share
        if end - start > 1 and share > 0.5:
            for word in key[1:]:
                longer[key[0], word][label] += share

    features = np.zeros((len(rows), len(CONTEXT_FEATURES)))
    for row, key, (start, end, label), share in zip(
        features, keys, rows, shares, strict=True
    ):
        same = mentions[key][label] - share
        others = mentions[key].total() - here[start, end]
        row[:2] = same / (others + 1), (others - same) / (others + 1)
        if key in longer:
            same, others = longer[key][label], longer[key].total()
            row[2:] = same / (others + 1), (others - same) / (others + 1)
    return features
