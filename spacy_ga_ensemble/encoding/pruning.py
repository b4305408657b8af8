"""Keeps the cache of states within bounds, by the rule of the cache of fits.

An encoder's files only grow, so its folder is deleted whole or not at all.
"""

import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from spacy_ga_ensemble.encoding.extra import library

_FINGERPRINT = re.compile(r"[0-9a-f]{32}")
_LARGEST_RUN = "largest-run"  # in bytes. The file's time is that of the last use
_BYTES_PER_VALUE = 2
_ROOM_IN_RUNS = 5
_LEAST_ROOM = 100_000_000


class Use:
    """One run's use of an encoder's folder, which is not deleted while this lives."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, _lock_of(folder)
        self._lengths: dict[bytes, int] = {}
        self._words = 0

    def add(self, lengths: Mapping[bytes, int], values_per_word: int) -> None:
        self._words += sum(n for key, n in lengths.items() if key not in self._lengths)
        self._lengths.update(lengths)
        size = self._words * values_per_word * _BYTES_PER_VALUE
        # Another run may hold the lock, and a cache that is read-only is still of use.
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            largest = max(size, _largest_run(self._folder))
            (self._folder / _LARGEST_RUN).write_text(str(largest))
            self._lock.acquire()


def tidy(cache: Path) -> None:
    """Delete the folders that do not fit, the least recently used first."""
    with suppress(OSError):  # another run may be tidying too
        folders = {
            folder: [file.stat() for file in folder.iterdir()]
            for folder in cache.iterdir()
            if _FINGERPRINT.fullmatch(folder.name) and any(folder.glob("*.states"))
        }
        largest = max(map(_largest_run, folders), default=0)
        room = max(_LEAST_ROOM, _ROOM_IN_RUNS * largest)
        last_use = {k: max(each.st_mtime_ns for each in v) for k, v in folders.items()}
        for folder in sorted(folders, key=last_use.__getitem__, reverse=True):
            if (size := sum(each.st_size for each in folders[folder])) <= room:
                room -= size
                continue
            with suppress(OSError), _lock_of(folder):
                shutil.rmtree(folder)


def _lock_of(folder: Path) -> Any:
    """Raises TimeoutError, an OSError, while a run holds it."""
    return library("filelock").FileLock(folder / "in-use.lock", timeout=0)


def _largest_run(folder: Path) -> int:
    with suppress(OSError, ValueError):
        return int((folder / _LARGEST_RUN).read_text())
    return 0
