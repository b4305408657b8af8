"""How likely each token is to be part of an entity, over all tag sequences.

A tagger's entities are only its best sequence. These also show the runners-up.
"""

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, longest_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.taggers.lattice import (
    PAD,
    Lattice,
    Passes,
    Potentials,
    Steps,
    forward_backward,
)
from spacy_ga_ensemble.taggers.model import MemberModel
from spacy_ga_ensemble.taggers.tagger import SummingTagger, sum_features

LEAST_MARGINAL = 1e-4  # nearly all are lower, and are left out


def marginals_of(model: MemberModel, batch: Batch) -> Spans | None:
    """A scored span of one token for each likely label, if the tagger has a lattice."""
    tagger = model.tagger
    if not isinstance(tagger, SummingTagger):
        return None
    parts = [Spans.from_triples([], tagger.labels)]
    layer = tagger.index, tagger.weights, tagger.bias
    for start, piece in model.features.in_pieces(batch):
        scores = tagger.scores(sum_features(piece, model.features, *layer), 0, piece)
        found = _by_label(tagger.lattice, scores, piece.text.sentence_bounds)
        tokens, labels = (found >= LEAST_MARGINAL).nonzero()
        rows = np.column_stack([tokens, tokens + 1, labels]).astype(np.int32)
        parts.append(Spans(tagger.labels, rows, found[tokens, labels]).shifted(start))
    return Spans.concatenate(parts)


def _by_label(lattice: Lattice, scores: Floats, bounds: Ints) -> Floats:
    """(tokens, labels)"""
    tags, scale = lattice.tags, 1 / lattice.temperature
    steps = Steps.of(tags)
    potentials = Potentials.of(steps, steps.weights(tags, lattice.transitions), scale)
    passes = Passes.of(longest_of(bounds), len(tags))
    found = np.zeros((len(scores), len(tags.labels)), dtype=np.float32)
    model = np.float32(scale), steps, potentials, tags.label_ids
    _add_marginals(scores, bounds, *model, passes, found)
    return found


@compiled
def _add_marginals(
    scores: Floats,
    bounds: Ints,
    scale: np.float32,
    steps: Steps,
    potentials: Potentials,
    label_ids: Ints,
    passes: Passes,
    found: Floats,
) -> None:
    for sentence in range(len(bounds) - 1):
        start, end = bounds[sentence], bounds[sentence + 1]
        # With no best path, no tag is skipped.
        forward_backward(
            scores[start:end], scale, steps, potentials, bounds[:0], passes
        )
        for row in range(1, end - start + 1):
            for tag in range(1, len(label_ids)):
                chance = (
                    passes.forward[row, PAD + tag] * passes.backward[row, PAD + tag]
                )
                found[start + row - 1, label_ids[tag]] += np.float32(chance)
