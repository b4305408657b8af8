"""What speaks for or against a candidate, besides the votes for it and for `O`."""

from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Keys, Mask
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.nesting import overlapping_pairs
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.features.hashing import empty_slots, mix, slot_of
from spacy_ga_ensemble.voting.candidates import LONGER, OVERLAPPING, Candidates, Choices
from spacy_ga_ensemble.voting.electorate import Electorate

# Each is a share of the votes. With it stands what it is usually worth, in log odds.
USUAL_CUES = {
    "other label": -2.0,
    "overlapping span": -0.5,
    "longer span": -2.0,
    "same words, same label": 4.0,
    "same words, other label": -1.5,
    "longer name, same label": 3.0,
    "longer name, other label": -5.0,
    "same neighbours, same label": 3.0,
    "same neighbours, other label": -1.5,
}
CUES = tuple(USUAL_CUES)
RIVALS, OVERLAPS, LONGER_SPANS = 0, 1, 2
MENTIONS = slice(3, len(CUES))  # those about the rest of the document
NAMES = slice(3, 7)  # those of them that a stacker reads
HINTS = slice(2, len(CUES))  # those that the members' rates of error do not cover
# Where entities may overlap, each member has two more: whether it proposed a span
# around the candidate, and whether it proposed one within it.
NESTING = slice(len(CUES), None)
SIDES = ("around", "within")


def cues_of(candidates: Candidates, text: Text) -> Doubles:
    """(candidates, cues)

    A longer name is one that holds a one-word candidate, as a full name holds a
    surname. Letter case is ignored, so headlines learn from the story below them.
    Neighbours are the word on each side. All numbers are alike there, so the rows of
    a table learn from each other.
    """
    rows, words = candidates.rows, text.words
    folded = map(hash, map(str.casefold, words.distinct))
    slots = empty_slots(2 * int((rows[:, 1] - rows[:, 0]).sum() + 2 * len(rows)))
    cues = np.zeros((len(rows), len(CUES)))
    _fill(
        rows,
        candidates.choices,
        np.fromiter(folded, np.int64, len(words.distinct)),
        np.array([word[:1].isdigit() for word in words.distinct], dtype=bool),
        words.ids,
        text.sentence_bounds,
        text.document_bounds,
        slots,
        np.empty(len(slots), np.int64),
        np.zeros((len(slots), 3), np.int64),
        np.zeros((len(rows), 8), np.int64),
        cues,
    )
    return cues


def all_cues(candidates: Candidates, text: Text, electorate: Electorate) -> Doubles:
    cues = cues_of(candidates, text)
    if not electorate.overlaps:
        return cues
    cues[:, LONGER_SPANS] = 0  # each member's own cues take its place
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
    is_number: Mask,
    ids: Ints,
    sentences: Ints,
    documents: Ints,
    slots: Ints,
    keys: Keys,
    totals: Keys,
    own: Keys,
    cues: Doubles,
) -> None:
    """There are three kinds of mention: the same words, longer names and neighbours.

    totals: by slot and kind, the votes. own: by candidate, each kind's slots for any
    label and for its own, and then its votes and its extent's.
    """
    members, document, sentence = choices.shape[1], 0, 0
    for i in range(len(rows)):
        start, end, label = rows[i, 0], rows[i, 1], rows[i, 2]
        while documents[document + 1] <= start:
            document += 1
        while sentences[sentence + 1] <= start:
            sentence += 1
        votes = rivals = overlaps = longer = 0
        for member in range(members):
            choice = choices[i, member]
            votes += 1 if choice == label else 0
            rivals += 1 if choice >= 0 and choice != label else 0
            overlaps += 1 if choice <= OVERLAPPING else 0
            longer += 1 if choice == LONGER else 0
        cues[i, RIVALS], cues[i, OVERLAPS] = rivals / members, overlaps / members
        cues[i, LONGER_SPANS] = longer / members
        name = np.int64(document)
        for token in range(start, end):
            name = mix(name, folded[ids[token]])
            if end - start > 1 and 2 * votes > members:
                word = mix(np.int64(document), folded[ids[token]])
                totals[_slot(slots, keys, word), 1] += votes
                totals[_slot(slots, keys, mix(word, np.int64(label))), 1] += votes
        neighbours = np.int64(-1 - document)  # never 0, which `mix` can leave as it is
        for token in range(start - 1, end + 1, end - start + 1):
            word = np.int64(0)
            if sentences[sentence] <= token < sentences[sentence + 1]:
                word = np.int64(1) if is_number[ids[token]] else folded[ids[token]]
            neighbours = mix(neighbours, word)
        for kind in range(3):
            key = neighbours if kind == 2 else name
            own[i, 2 * kind] = _slot(slots, keys, key)
            own[i, 2 * kind + 1] = _slot(slots, keys, mix(key, np.int64(label)))
            if kind != 1:
                totals[own[i, 2 * kind], kind] += votes
                totals[own[i, 2 * kind + 1], kind] += votes
        own[i, 6], own[i, 7] = votes, votes + rivals
    for i in range(len(rows)):
        for kind in range(3):
            others = totals[own[i, 2 * kind], kind]
            same = totals[own[i, 2 * kind + 1], kind]
            if kind != 1:
                same, others = same - own[i, 6], max(others - own[i, 7], 0)
            cues[i, 3 + 2 * kind] = same / (others + members)
            cues[i, 4 + 2 * kind] = (others - same) / (others + members)


@compiled
def _slot(slots: Ints, keys: Keys, key: Any) -> int:
    slot = slot_of(slots, keys, key)
    slots[slot], keys[slot] = slot, key
    return slot
