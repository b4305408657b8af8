"""One layer's states on disk: a table of rows, and an index of their sentences.

Both files only grow, so a table that is in use never changes. An entry counts only
if its rows match its checksum, which covers a kill, a full disk and any damage.
"""

import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from struct import Struct

import numpy as np

from spacy_ga_ensemble.core.arrays import Halves
from spacy_ga_ensemble.encoding.extra import library

KEY_BYTES = 16
_ENTRY = Struct(f"<{KEY_BYTES}sII")  # key, first row, checksum
_ENTRIES_AT_ONCE = 1 << 16
_HALF = np.dtype("<f2")


class Shelf:
    def __init__(self, folder: Path, layer: int, width: int) -> None:
        self._table = folder / f"{layer}.states"
        self._index = folder / f"{layer}.index"
        self._lock = folder / f"{layer}.lock"
        self._width = width
        self._row_bytes = width * _HALF.itemsize

    def find(self, lengths: Mapping[bytes, int]) -> dict[bytes, int]:
        """The first row of each of these sentences that is here and sound."""
        if not self._table.exists() or self._table.stat().st_size < self._row_bytes:
            # An empty file cannot be mapped, and unwanted tokens need a row.
            with self._locked():
                _append(self._table, bytes(self._row_bytes), self._row_bytes)
        found: dict[bytes, int] = {}
        with self._table.open("rb") as table:
            for key, row, checksum in self._entries():
                if key in lengths and key not in found:
                    table.seek(row * self._row_bytes)
                    rows = table.read(lengths[key] * self._row_bytes)
                    if _checksum(key, rows) == checksum:
                        found[key] = row
        return found

    def add(self, lengths: Mapping[bytes, int], states: Halves) -> None:
        """Store sentences that lie end to end in `states`."""
        states = states.astype(_HALF, copy=False)
        entries, offset = [], 0
        with self._locked():
            first = _append(self._table, states.data, self._row_bytes)
            for key, length in lengths.items():
                checksum = _checksum(key, states[offset : offset + length].data)
                entries.append(_ENTRY.pack(key, first + offset, checksum))
                offset += length
            _append(self._index, b"".join(entries), _ENTRY.size)

    def table(self) -> np.memmap:
        shape = self._table.stat().st_size // self._row_bytes, self._width
        return np.memmap(self._table, dtype=_HALF, mode="r", shape=shape)

    def _locked(self) -> AbstractContextManager[object]:
        self._lock.parent.mkdir(parents=True, exist_ok=True)
        return library("filelock").FileLock(self._lock)

    def _entries(self) -> Iterator[tuple[bytes, int, int]]:
        if not self._index.exists():
            return
        with self._index.open("rb") as index:
            while block := index.read(_ENTRIES_AT_ONCE * _ENTRY.size):
                torn = len(block) % _ENTRY.size
                yield from _ENTRY.iter_unpack(block[: len(block) - torn])


def _checksum(key: bytes, rows: bytes | memoryview) -> int:
    return zlib.crc32(rows, zlib.crc32(key))


def _append(path: Path, data: bytes | memoryview, unit: int) -> int:
    """Write after the last unit, even a torn one, and give the first new unit."""
    try:
        with path.open("ab") as file:
            file.write(bytes(-file.seek(0, os.SEEK_END) % unit))
            first = file.tell() // unit
            file.write(data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    return first
