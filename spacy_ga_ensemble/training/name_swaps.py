"""Copies of a labelled text, with names swapped for others of the same label.

This is the mention replacement of Dai & Adel (2020). On a small corpus it keeps a
tagger from tying a name to the one sentence that it was seen in.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Mask, bounds_of, owners_of, ranges_from
from spacy_ga_ensemble.core.spans import Spans, overlapping_pairs
from spacy_ga_ensemble.core.text import LabelledText, Text

_CHANCE = 0.6  # that a name is swapped
# Each copy is encoded and learned from, and a larger corpus has names enough.
_MOST_COPIES, _MOST_TOKENS = 2, 50_000

_Mentions = dict[int, list[tuple[int, int]]]  # of one name, by document


@dataclass(frozen=True, eq=False)
class SwappedCopy(LabelledText):
    """Sentences in which no name was swapped are marked as unknown."""

    homes: Ints  # (tokens,): the sentence that each was taken from

    def select(self, sentences: Mask) -> "SwappedCopy":
        """A sentence with a name from one that is left out teaches nothing."""
        part = super().select(sentences)
        homes = self.homes[self.text.tokens_of(sentences)]
        leaks = np.logical_or.reduceat(
            ~sentences[homes], part.text.sentence_bounds[:-1]
        )
        unknown = part.unknown | part.text.tokens_of(leaks)
        renumbered = np.cumsum(sentences, dtype=np.int32) - 1
        return SwappedCopy(part.text, part.entities, unknown, renumbered[homes])


def swapped_copies(labelled: LabelledText, folds: Ints | None) -> list[SwappedCopy]:
    """As many as fit, with the text itself, in `_MOST_TOKENS`.

    folds: each sentence's, if known. A name stays in its fold, so the same copies serve
    every fit whole, and are encoded once.
    """
    if folds is None:
        folds = np.zeros(labelled.text.sentence_count, dtype=np.int32)
    count = min(_MOST_TOKENS // len(labelled.text) - 1, _MOST_COPIES)
    # The run's seed plays no part, so that a rerun finds the copies' states.
    copies = (_swapped(labelled, folds, np.random.default_rng(n)) for n in range(count))
    return [copy for copy in copies if not copy.unknown.all()]


def _swapped(
    labelled: LabelledText, folds: Ints, random: np.random.Generator
) -> SwappedCopy:
    """A name gets the same replacement throughout its document."""
    text, entities = labelled.text, labelled.entities
    sentences = owners_of(text.sentence_bounds)
    documents = owners_of(text.document_bounds)
    is_free = ~entities.touching(labelled.unknown)
    is_free[np.append(*overlapping_pairs(entities.rows)[:2])] = False
    # By fold and label, and then by their words.
    names: defaultdict[object, dict[bytes, _Mentions]] = defaultdict(dict)
    for start, end, label in entities.take(is_free):
        pool = names[folds[sentences[start]], label]
        by_document = pool.setdefault(text.words.ids[start:end].tobytes(), {})
        by_document.setdefault(documents[start], []).append((start, end))

    # Each token gives way to `counts` tokens, from the one at `firsts` on.
    firsts = np.arange(len(text), dtype=np.int32)
    counts = np.ones(len(text), dtype=np.int32)
    is_changed = np.zeros(text.sentence_count, dtype=bool)
    for pool in names.values():
        examples = [next(iter(each.values()))[0] for each in pool.values()]
        for own, by_document in enumerate(pool.values()):
            for mentions in by_document.values():
                if len(pool) > 1 and random.random() < _CHANCE:
                    first, last = examples[own - random.integers(1, len(pool))]
                    for start, end in mentions:
                        counts[start:end] = 0
                        firsts[start], counts[start] = first, last - first
                        is_changed[sentences[start]] = True

    moved = bounds_of(counts)
    origins = ranges_from(firsts, moved).astype(np.int32)
    rows = entities.rows.copy()
    rows[:, :2] = moved[rows[:, :2]]
    copy = Text(
        text.words.take(origins),
        moved[text.sentence_bounds],
        moved[text.document_bounds],
        {name: values.take(origins) for name, values in text.annotations.items()},
    )
    unknown = labelled.unknown[origins] | ~copy.tokens_of(is_changed)
    return SwappedCopy(copy, Spans(entities.labels, rows), unknown, sentences[origins])
