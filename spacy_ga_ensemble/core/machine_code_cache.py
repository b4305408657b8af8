"""Keeps machine code on disk, under the digest of the whole package.

numba's own cache looks only at a function's own file, so it would keep the old code
of a helper in another. It also ignores a folder that it cannot write to.
"""

import hashlib
import pickle
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.core.release import PACKAGE, code_digest

_BESIDE_PACKAGE = PACKAGE / "__pycache__" / "machine-code"
# Installations may share a folder, and each needs its own release's code.
_SHARED_SECONDS = 90 * 24 * 3600
_CHECKSUM_BYTES = hashlib.sha256().digest_size

unsaved_loops: list[str] = []  # those that this process could write to no folder


def cache_folders() -> list[Path]:
    """All are read, and the first that can be written to is."""
    if numba.config.CACHE_DIR:
        roots = [Path(numba.config.CACHE_DIR, PACKAGE.name)]
    else:
        roots = [
            _BESIDE_PACKAGE,
            Path(user_cache_dir(PACKAGE.name, False), "machine-code"),
        ]
    return [root / code_digest() for root in roots]


class MachineCodeCache(NullCache):
    """One file for each loop, set of argument types and kind of processor."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"

    def load_overload(self, signature: Any, target: Any) -> Any:
        name = self._file_name(signature, target)
        for folder in cache_folders():
            with suppress(OSError):
                data = (folder / name).read_bytes()
                checksum, code = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
                if checksum == hashlib.sha256(code).digest():
                    rtsys.initialize(target)
                    return CompileResult._rebuild(target, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        name = self._file_name(signature, result.target_context)
        code = dumps(result._reduce())
        for folder in cache_folders():
            with suppress(OSError):
                if not folder.exists():
                    _remove_other_releases(folder)
                write_whole(folder / name, hashlib.sha256(code).digest() + code)
                return
        unsaved_loops.append(self._name)

    def _file_name(self, signature: Any, target: Any) -> str:
        versions = sys.implementation.cache_tag, numba.__version__
        key = repr((signature, versions, target.codegen().magic_tuple()))
        digest = hashlib.sha256(key.encode()).hexdigest()[:16]
        return f"{self._name.removeprefix(f'{PACKAGE.name}.')}-{digest}"


def _remove_other_releases(own: Path) -> None:
    for other in own.parent.glob("[0-9a-f]" * len(own.name)):
        with suppress(OSError):
            is_old = time.time() - other.stat().st_mtime > _SHARED_SECONDS
            if other != own and (is_old or own.parent == _BESIDE_PACKAGE):
                shutil.rmtree(other)
