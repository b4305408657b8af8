"""Training tokens' fields from fits on other documents.

A source that counts labels would otherwise show each token its own.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Keys, owners_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.folds import assign_folds
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.source import Source


def held_out_fields(
    sources: Mapping[Source, State],
    block_count: int,
    parts: Sequence[LabelledText],
    batches: Sequence[Batch],
) -> dict[Source, list[NDArray[Any]]]:
    """Each source's (fields, tokens) for each part. `sources` has their resources."""
    main = parts[0]
    fields = {
        source: [np.zeros((len(source.fields), len(p.text)), np.int8) for p in parts]
        for source in sources
    }
    annotated = owners_of(main.text.sentence_bounds)[~main.unknown]
    block_count = min(block_count, len(np.unique(annotated)))
    if block_count < 2:
        return fields
    blocks = assign_folds(main.text, block_count, main.unknown)
    for block in range(block_count):
        rest = main.select(blocks != block)
        loaded = {s: s.load(s.fit(rest, resources)) for s, resources in sources.items()}
        sentences = blocks.searchsorted([block, block + 1])
        for part, batch in enumerate(batches):
            for at, piece in batch.pieces(
                *batch.text.sentence_bounds[sentences].tolist()
            ):
                for source, own in fields.items():
                    values = source.values(piece, loaded[source])
                    own[part] = _with_room_for(values, own[part])
                    own[part][:, at] = values
    return fields


def _with_room_for(values: Keys, fields: NDArray[Any]) -> NDArray[Any]:
    """Most fields are small numbers, and are kept as narrow as they allow."""
    for kind in (fields.dtype, np.dtype(np.int16)):
        if kind >= fields.dtype and (values.astype(kind) == values).all():
            return fields.astype(kind, copy=False)
    return fields.astype(np.int64)
