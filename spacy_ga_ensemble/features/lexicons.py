"""Stored tables of words and phrases, and finding them in a text."""

from itertools import count

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spacy_ga_ensemble.core.arrays import Ints, Keys, owners_of
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.hashing import KeyTable, mixed, slot_of
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.features.source import Source

# Longer phrases are not stored, which bounds the work at each token.
MAX_PHRASE_WORDS = 32


class Lexicon:
    """A table from words, or any keys, to a few small integers each."""

    def __init__(self, state: State, field_count: int) -> None:
        keys = checked_array(state, "keys", np.int64, (None,))
        shape = field_count, len(keys)
        self._values = checked_array(state, "values", np.int16, shape)
        self._table = KeyTable(keys)

    @staticmethod
    def state(keys: Keys, fields: ArrayLike) -> State:
        return {"keys": keys, "values": np.array(fields, dtype=np.int16)}

    def look_up(self, keys: Keys, plus: int = 0) -> Keys:
        """(fields, keys), with zeros for unknown keys, and `plus` added to all."""
        found = np.empty((len(self._values), len(keys)), dtype=np.int64)
        _look_up(self._table.slots, self._table.keys, self._values, keys, plus, found)
        return found


@compiled
def _look_up(
    slots: Ints,
    keys: Keys,
    values: NDArray[np.int16],
    wanted: Keys,
    plus: int,
    found: Keys,
) -> None:
    for i in range(len(wanted)):
        place = slots[slot_of(slots, keys, wanted[i])]
        for field in range(len(found)):
            found[field, i] = plus + (
                np.int64(values[field, place]) if place >= 0 else 0
            )


class LexiconSource(Source):
    """A source that stores a `Lexicon` of its fields."""

    def load(self, state: State) -> Lexicon:
        return Lexicon(state, len(self.fields))


class Phrases:
    """Phrases of word keys, each with a positive value, in a trie of prefixes.

    Finding them takes a time that does not grow with their number.
    """

    def __init__(self, state: State) -> None:
        prefixes = checked_array(state, "prefixes", np.int64, (None,))
        self._values = checked_array(
            state, "values", np.int32, (len(prefixes),), (0, 2**31)
        )
        self._table = KeyTable(prefixes)

    @staticmethod
    def state(
        words: Keys,
        starts: Ints,
        ends: Ints,
        values: ArrayLike,
        longest: int = MAX_PHRASE_WORDS,
    ) -> State:
        """Store each `words[start:end]`. A phrase given twice keeps its last value."""
        fits = ends - starts <= longest
        steps = _prefixes(words, starts[fits], ends[fits])
        prefixes, places = np.unique(steps, return_inverse=True)
        stored = np.zeros(len(prefixes), dtype=np.int32)
        wholes = places[np.cumsum((ends - starts)[fits]) - 1]
        stored[wholes] = np.broadcast_to(values, fits.shape)[fits]
        return {"prefixes": prefixes, "values": stored}

    def matches(self, words: Keys, sentence_bounds: Ints) -> Ints:
        """(matches, 3): start, end and value, the shortest first. They may overlap."""
        limits = sentence_bounds[1:][owners_of(sentence_bounds)]
        starts = np.arange(len(words), dtype=np.int32)
        keys = np.ones(len(words), dtype=np.int64)
        found = []
        for length in count(1):
            keys = mixed(keys, words[starts + length - 1])
            places = self._table.find(keys)
            known = places >= 0
            starts, keys = starts[known], keys[known]
            values = self._values[places[known]]
            found.append(np.column_stack([starts, starts + length, values])[values > 0])
            going_on = starts + length < limits[starts]
            starts, keys = starts[going_on], keys[going_on]
            if not len(starts):
                break
        return np.concatenate(found)


def leftmost_longest(matches: Ints) -> Ints:
    """From left to right, the longest match that overlaps no earlier one."""
    matches = matches[np.lexsort((-matches[:, 1], matches[:, 0]))]
    kept, reached = [], 0
    for i, (start, end, _) in enumerate(matches.tolist()):
        if start >= reached:
            kept.append(i)
            reached = end
    return matches[kept]


def count_phrases(words: Keys, entities: Spans) -> tuple[Keys, Ints]:
    """Each distinct phrase's first entity, and how often it has each label."""
    starts, ends = entities.starts, entities.ends
    keys = _prefixes(words, starts, ends)[np.cumsum(ends - starts) - 1]
    _, firsts, phrases = np.unique(keys, return_index=True, return_inverse=True)
    counts = np.zeros((len(firsts), len(entities.labels) or 1), dtype=np.int32)
    np.add.at(counts, (phrases, entities.label_ids), 1)
    return firsts, counts


def marked(matches: Ints, token_count: int) -> Keys:
    """(2, tokens): each match's value on its tokens, and their place in it.

    The places are 1 for the first token, 2 within, 3 for the last and 4 for the only.
    """
    starts, ends, values = matches.T
    steps = np.zeros(token_count + 1, dtype=np.int64)
    steps[starts] += values
    steps[ends] -= values
    inside = np.cumsum(steps[:-1])
    places = 2 * (inside > 0)
    places[starts] = 1
    places[ends - 1] = np.where(ends - starts == 1, 4, 3)
    return np.array([inside, places])


def _prefixes(words: Keys, starts: Ints, ends: Ints) -> Keys:
    """The key of each phrase's first word, first two words and so on, end to end."""
    lengths = ends - starts
    firsts = np.cumsum(lengths) - lengths
    prefixes = np.empty(lengths.sum(), dtype=np.int64)
    phrases, keys = np.arange(len(starts)), np.ones(len(starts), dtype=np.int64)
    for i in range(lengths.max(initial=0)):
        longer = lengths[phrases] > i
        phrases = phrases[longer]
        keys = mixed(keys[longer], words[starts[phrases] + i])
        prefixes[firsts[phrases] + i] = keys
    return prefixes
