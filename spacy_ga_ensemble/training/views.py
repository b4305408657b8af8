"""The flat gold that one member learns, where entities overlap."""

from collections import Counter
from dataclasses import replace

import numpy as np

from spacy_ga_ensemble.core.arrays import Mask
from spacy_ga_ensemble.core.nesting import (
    INNERMOST,
    SHORTEST,
    View,
    in_view,
    inner_spans,
)
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.training.data import TrainingData

_LEAST_MENTIONS, _LONGEST_NAME = 2, 8
_USUAL_SHARE = 0.15


def viewed(data: TrainingData, view: View) -> TrainingData:
    entities = data.main.entities
    kept = in_view(entities, INNERMOST if view == SHORTEST else view)
    doubted = np.zeros_like(kept)
    if view == SHORTEST:
        holding, labels = _hold_a_name(data.main), entities.label_ids
        # By label: of those that hold a name, the ones where the gold marks one.
        marked = np.bincount(labels, holding & ~kept)
        is_usual = marked >= _USUAL_SHARE * np.bincount(labels, holding)
        doubted = holding & kept & ~inner_spans(entities) & is_usual[labels]
    if kept.all() and not doubted.any():
        return data
    main, *others = parts = [_with(part, kept, doubted) for part in data.parts]
    variants = dict(zip(data.variants, others, strict=True))
    return TrainingData(main, variants, dict(zip(parts, data.batches, strict=True)))


def _hold_a_name(labelled: LabelledText) -> Mask:
    """The entities of which some words are an entity elsewhere.

    Annotators mark such inner names only now and then, which teaches a tagger to take
    the longer one. Left out, they let it propose the shorter, for the vote to judge.
    """
    words = [word.casefold() for word in labelled.text.words.to_list()]
    names = [tuple(words[start:end]) for start, end, _ in labelled.entities]
    counts = Counter(names)
    holding = {
        name: any(
            counts[name[first : first + length]] >= _LEAST_MENTIONS
            for length in range(1, min(len(name), _LONGEST_NAME + 1))
            for first in range(len(name) - length + 1)
        )
        for name in counts
    }
    return np.array([holding[name] for name in names], dtype=bool)


def _with(labelled: LabelledText, kept: Mask, doubted: Mask) -> LabelledText:
    unknown = labelled.unknown.copy()
    for start, end, _ in labelled.entities.take(doubted):
        unknown[start:end] = True
    entities = labelled.entities.take(kept & ~doubted)
    used = [entities.labels[i] for i in np.unique(entities.label_ids)]
    return replace(labelled, entities=entities.with_labels(used), unknown=unknown)
