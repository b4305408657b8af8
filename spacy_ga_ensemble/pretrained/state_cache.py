"""An encoder's states, kept on disk so that each passage is encoded once."""

import hashlib
import json
import os
import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import pairwise
from pathlib import Path
from struct import Struct

import numpy as np
from filelock import BaseFileLock, FileLock

from spacy_ga_ensemble.core.arrays import Halves, bounds_of, ranges_from
from spacy_ga_ensemble.core.batch import Dense
from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.files import to_evict
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.pretrained.encoder import Encoder
from spacy_ga_ensemble.pretrained.word_pieces import batched

_KEY_BYTES = 16
_ENTRY = Struct(f"<{_KEY_BYTES}sII")  # key, first row, checksum
_ENTRIES_AT_ONCE = 1 << 16
_HALF = np.dtype("<f2")

_FINGERPRINT = re.compile(r"[0-9a-f]{32}")  # the name of an encoder's folder
_LARGEST_RUN = "largest-run"  # in bytes. The file's time is that of the last use

# A few seconds of work: the most that a kill loses, and the step of the progress.
_WORDS_PER_THREAD = 2000
_MOST_ATTEMPTS = 3


class StateCache:
    """One run's use of a cache folder, which it tidies first.

    It holds digests of passages, and no text. Several runs can share it.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = Path(folder).absolute()  # workers may be in another folder
        self._locks: dict[Path, BaseFileLock] = {}
        self._used: defaultdict[Path, dict[bytes, int]] = defaultdict(dict)
        _tidy(self._folder)

    def states(
        self,
        encoder: Encoder,
        texts: Sequence[Text],
        layers: Sequence[int],
        *,
        threads: int = 1,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> list[dict[int, Dense]]:
        """For each text and layer, the states. A text's sentences are its passages.

        All texts share one file for a layer. `progress` gets the words done and the
        words to do in all, and is not called if nothing needs encoding.
        """
        encoder.check_layers(layers)
        folder = self._folder / encoder.fingerprint
        stores = {layer: _LayerStore(folder, layer, encoder.width) for layer in layers}
        passages = [words for text in texts for words in text.sentence_words()]
        keys = list(map(_key, passages))
        words = dict(zip(keys, passages, strict=True))
        lengths = {key: len(own) for key, own in words.items()}
        self._use(folder, lengths, len(layers) * encoder.width * _HALF.itemsize)

        for attempt in range(_MOST_ATTEMPTS + 1):
            # Each time from the files, which may have been deleted meanwhile.
            rows = {layer: store.find(lengths) for layer, store in stores.items()}
            missing = [k for k in words if any(k not in each for each in rows.values())]
            if not missing:
                break
            if attempt == _MOST_ATTEMPTS:
                raise InputError("this cache loses what is written to it.", folder)
            missing.sort(key=lengths.__getitem__)  # so that a chunk makes even batches
            done, total = 0, sum(lengths[key] for key in missing)
            progress(done, total)
            enough = _WORDS_PER_THREAD * threads
            for chunk in batched(missing, lengths.__getitem__, enough):
                lacking = [n for n in rows if not rows[n].keys() >= set(chunk)]
                read, sizes = [words[k] for k in chunk], [lengths[k] for k in chunk]
                for layer, states in encoder.encode(read, lacking, threads).items():
                    new = {key: lengths[key] for key in chunk if key not in rows[layer]}
                    kept = np.repeat([key in new for key in chunk], sizes)
                    stores[layer].add(new, states[kept])
                done += sum(sizes)
                progress(done, total)

        whole, bounds = {}, bounds_of(list(map(len, passages)))
        for layer, store in stores.items():
            firsts = np.array([rows[layer][key] for key in keys], dtype=np.int64)
            own = ranges_from(firsts, bounds).astype(np.int32)
            whole[layer] = Dense(store.table(), own)
        ends = pairwise(bounds_of(list(map(len, texts))))
        return [{n: each.take(slice(*at)) for n, each in whole.items()} for at in ends]

    def _use(self, folder: Path, lengths: Mapping[bytes, int], word_bytes: int) -> None:
        """Note this run's size, and keep the folder from deletion while it lives."""
        self._used[folder].update(lengths)
        size = sum(self._used[folder].values()) * word_bytes
        # Another run may hold the lock, and a cache that is read-only is still of use.
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / _LARGEST_RUN).write_text(str(max(size, _largest_run(folder))))
            self._locks.setdefault(folder, _lock_of(folder)).acquire()


class _LayerStore:
    """One layer's states on disk: a table of rows, and an index of their passages.

    Both files only grow, so a table that is in use never changes. An entry counts only
    if its rows match its checksum, which covers a kill, a full disk and any damage.
    """

    def __init__(self, folder: Path, layer: int, width: int) -> None:
        self._table = folder / f"{layer}.states"
        self._index = folder / f"{layer}.index"
        self._lock = folder / f"{layer}.lock"
        self._width = width
        self._row_bytes = width * _HALF.itemsize

    def find(self, lengths: Mapping[bytes, int]) -> dict[bytes, int]:
        """The first row of each of these passages that is here and sound."""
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
        """Store passages that lie end to end in `states`."""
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
        return FileLock(self._lock)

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


def _tidy(cache: Path) -> None:
    """Delete the least recently used folders. Files only grow, so each goes whole."""
    with suppress(OSError):  # another run may be tidying too
        folders = {
            folder: [file.stat() for file in folder.iterdir()]
            for folder in cache.iterdir()
            if _FINGERPRINT.fullmatch(folder.name) and any(folder.glob("*.states"))
        }
        last_use = {k: max(each.st_mtime_ns for each in v) for k, v in folders.items()}
        sizes = {
            folder: sum(each.st_size for each in folders[folder])
            for folder in sorted(folders, key=last_use.__getitem__, reverse=True)
        }
        for folder in to_evict(sizes, max(map(_largest_run, folders), default=0)):
            with suppress(OSError), _lock_of(folder):
                shutil.rmtree(folder)


def _lock_of(folder: Path) -> BaseFileLock:
    """Raises TimeoutError, an OSError, while a run holds it."""
    return FileLock(folder / "in-use.lock", timeout=0)


def _largest_run(folder: Path) -> int:
    with suppress(OSError, ValueError):
        return int((folder / _LARGEST_RUN).read_text())
    return 0


def _key(words: Sequence[str]) -> bytes:
    return hashlib.sha256(json.dumps(words).encode()).digest()[:_KEY_BYTES]
