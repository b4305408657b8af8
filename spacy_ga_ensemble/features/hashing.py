"""Strings and combinations as 64-bit keys. Stored models depend on every constant."""

import hashlib
from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.compiled import compiled

# In compiled code the two are one type.
Key = int | np.int64

ABSENT = 0  # a value that gives a linear model no feature
EDGE = -1  # the value of anything past the sentence's first or last token

_SPREAD, _STIR = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_UNSPREAD, _UNSTIR = (np.uint64(pow(int(odd), -1, 2**64)) for odd in (_SPREAD, _STIR))


def key_of(string: str) -> int:
    digest = hashlib.blake2b(string.encode("utf8", "surrogatepass"), digest_size=8)
    return int.from_bytes(digest.digest(), "little", signed=True)


@compiled
def mix(first: Key, second: Key) -> Any:
    """One key for an ordered pair. Unsigned, as signed overflow is undefined."""
    bits = np.uint64(first) * _SPREAD + np.uint64(second)
    bits = (bits ^ (bits >> np.uint64(32))) * _STIR
    return np.int64(bits ^ (bits >> np.uint64(29)))


@compiled
def unmix(key: Key, second: Key) -> Any:
    """The `first` of `mix`."""
    bits = np.uint64(key)
    bits = (bits ^ (bits >> np.uint64(29)) ^ (bits >> np.uint64(58))) * _UNSTIR
    return np.int64(((bits ^ (bits >> np.uint64(32))) - np.uint64(second)) * _UNSPREAD)


@compiled
def empty_slots(capacity: int) -> Ints:
    """An open-addressing table for this many keys, at most half full."""
    size = 2
    while size < 2 * capacity:
        size *= 2
    return np.full(size, -1, dtype=np.int32)


@compiled
def slot_of(slots: Ints, keys: Keys, key: Key) -> int:
    """Where `key`'s position in `keys` stands, or else the free slot for it."""
    mask = len(slots) - 1
    slot: Any = key & mask
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@compiled
def _fill(keys: Keys) -> Ints:
    slots = empty_slots(len(keys))
    for position in range(len(keys)):
        slots[slot_of(slots, keys, keys[position])] = position
    return slots


@compiled
def _find(slots: Ints, keys: Keys, wanted: Keys) -> Ints:
    found = np.empty(len(wanted), dtype=np.int32)
    for i in range(len(wanted)):
        found[i] = slots[slot_of(slots, keys, wanted[i])]
    return found


class KeyTable:
    """Finds the positions of well-mixed keys."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self.slots = _fill(keys)

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, wanted: Keys) -> Ints:
        """-1 for a key that is not there."""
        return _find(self.slots, self.keys, wanted)


@compiled
def number_keys(keys: Keys) -> tuple[Ints, Ints]:
    """Ids for well-mixed keys, in order of appearance, and each id's first position."""
    slots = empty_slots(len(keys))
    ids = np.empty(len(keys), dtype=np.int32)
    firsts = np.empty(len(keys), dtype=np.int32)
    count = 0
    for position in range(len(keys)):
        slot = slot_of(slots, keys, keys[position])
        if slots[slot] < 0:
            slots[slot] = firsts[count] = position
            ids[position] = count
            count += 1
        else:
            ids[position] = ids[slots[slot]]
    return ids, firsts[:count]
