"""What speaks for or against a candidate, besides the votes for it and for `O`."""

from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Keys, Mask
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.nesting import overlapping_pairs
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.features.hashing import empty_slots, mix, slot_of
from spacy_ga_ensemble.voting.candidates import OVERLAPPING, Candidates, Choices
from spacy_ga_ensemble.voting.electorate import Electorate

# Each is a share of the votes. With it stands what it is usually worth, in log odds.
USUAL_CUES = {
    "other label": -2.0,
    "overlapping span": -0.5,
    "same words, same label": 2.0,
    "same words, other label": -2.5,
    "longer name, same label": 1.5,
    "longer name, other label": -4.0,
}
CUES = tuple(USUAL_CUES)
RIVALS, OVERLAPS = 0, 1
MENTIONS = slice(2, len(CUES))  # those about the document's other mentions
# Where entities may overlap, each member has two more: whether it proposed a span
# around the candidate, and whether it proposed one within it.
NESTING = slice(len(CUES), None)
SIDES = ("around", "within")


def cues_of(candidates: Candidates, text: Text) -> Doubles:
    """(candidates, cues)

    A longer name is one that holds a one-word candidate, as a full name holds a
    surname. Letter case is ignored, so headlines learn from the story below them.
    """
    rows, words = candidates.rows, text.words
    folded = map(hash, map(str.casefold, words.distinct))
    slots = empty_slots(2 * int((rows[:, 1] - rows[:, 0]).sum() + len(rows)))
    cues = np.zeros((len(rows), len(CUES)))
    _fill(
        rows,
        candidates.choices,
        np.fromiter(folded, np.int64, len(words.distinct)),
        words.ids,
        text.document_bounds,
        slots,
        np.empty(len(slots), np.int64),
        np.zeros((len(slots), 2), np.int64),
        np.zeros((len(rows), 4), np.int64),
        cues,
    )
    return cues


def all_cues(candidates: Candidates, text: Text, electorate: Electorate) -> Doubles:
    cues = cues_of(candidates, text)
    if not electorate.overlaps:
        return cues
    nesting = nesting_cues(candidates, electorate)
    return np.hstack([cues, nesting.reshape(len(cues), 2 * len(electorate.members))])


def nesting_cues(candidates: Candidates, electorate: Electorate) -> Mask:
    """(candidates, members, sides). Only an admitted overlap counts."""
    outer, other, kinds = overlapping_pairs(candidates.rows)
    classes, voters = candidates.classes, candidates.voters
    admitted = electorate.admitted[kinds, classes[outer], classes[other]]
    outer, other = outer[admitted], other[admitted]
    cues = np.zeros((*voters.shape, len(SIDES)), dtype=bool)
    for side, (theirs, own) in enumerate([(outer, other), (other, outer)]):
        pairs, members = voters[theirs].nonzero()
        cues[own[pairs], members, side] = True
    return cues & ~voters[:, :, None]


def cue_margins(cues: Doubles, weights: Doubles) -> Doubles:
    """Not through BLAS, whose rounding of a row depends on the rows around it."""
    return (cues * weights).sum(axis=1)


@compiled
def _fill(
    rows: Ints,
    choices: Choices,
    folded: Keys,
    ids: Ints,
    documents: Ints,
    slots: Ints,
    keys: Keys,
    totals: Keys,
    own: Keys,
    cues: Doubles,
) -> None:
    """totals: by slot, the votes for a name, and for the longer names that hold it.

    own: by candidate, its votes, its extent's, and the slots of its name and label.
    """
    members, document = choices.shape[1], 0
    for i in range(len(rows)):
        start, end, label = rows[i, 0], rows[i, 1], rows[i, 2]
        while documents[document + 1] <= start:
            document += 1
        votes = rivals = overlaps = 0
        for member in range(members):
            choice = choices[i, member]
            votes += 1 if choice == label else 0
            rivals += 1 if choice >= 0 and choice != label else 0
            overlaps += 1 if choice == OVERLAPPING else 0
        cues[i, RIVALS], cues[i, OVERLAPS] = rivals / members, overlaps / members
        name = np.int64(document)
        for token in range(start, end):
            name = mix(name, folded[ids[token]])
            if end - start > 1 and 2 * votes > members:
                word = mix(np.int64(document), folded[ids[token]])
                totals[_slot(slots, keys, word), 1] += votes
                totals[_slot(slots, keys, mix(word, np.int64(label))), 1] += votes
        own[i, 0], own[i, 1] = votes, votes + rivals
        own[i, 2] = _slot(slots, keys, name)
        own[i, 3] = _slot(slots, keys, mix(name, np.int64(label)))
        totals[own[i, 2], 0] += votes
        totals[own[i, 3], 0] += votes
    for i in range(len(rows)):
        for longer in range(2):
            same, others = totals[own[i, 3], longer], totals[own[i, 2], longer]
            if not longer:
                same, others = same - own[i, 0], max(others - own[i, 1], 0)
            cues[i, 2 + 2 * longer] = same / (others + members)
            cues[i, 3 + 2 * longer] = (others - same) / (others + members)


@compiled
def _slot(slots: Ints, keys: Keys, key: Any) -> int:
    slot = slot_of(slots, keys, key)
    slots[slot], keys[slot] = slot, key
    return slot
