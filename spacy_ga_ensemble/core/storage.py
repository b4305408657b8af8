"""The stored form of models and tables: a zip of JSON and arrays, with no pickle."""

import hashlib
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from spacy_ga_ensemble.core.errors import InputError, either

# JSON values, with numpy arrays allowed anywhere among them.
State = dict[str, Any]
Loaded = TypeVar("Loaded")

_CONTENTS = "contents.json"
_ARRAY = "$array"
_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    EOFError,
    OSError,  # how bz2 reports bad data
    OverflowError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)


class NeedsOtherCode(Exception):
    """A sound file names a part that is not registered."""


@dataclass(frozen=True)
class StoredFormat:
    """One kind of stored file, and the newest version of it."""

    kind: str
    version: int
    compressed: bool = False

    def header(self) -> State:
        return {"format": self.kind, "version": self.version}

    def check_header(self, state: State, source: str | PathLike[str]) -> None:
        if state.get("format") != self.kind:
            raise InputError(f"this is not a {self.kind} file.", source)
        require(state["version"] >= 1, "the format version is not valid")
        if state["version"] > self.version:
            raise InputError(
                f"this {self.kind} file has format version {state['version']}, and "
                f"this release reads up to {self.version}. Upgrade spacy_ga_ensemble.",
                source,
            )

    @contextmanager
    def reading(self, source: str | PathLike[str]) -> Iterator[None]:
        """Turn whatever a damaged file causes into an error that names the file."""
        try:
            yield
        except InputError:
            raise
        except NeedsOtherCode as error:
            how = either(command=" (--code)", python="")
            raise InputError(
                f"this needs {error}. Import the code that defines it{how}, or "
                "upgrade spacy_ga_ensemble.",
                source,
            ) from None
        except _DAMAGE as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(
                f"this {self.kind} file is truncated or damaged ({cause}).", source
            ) from error

    def dump(self, state: State) -> bytes:
        """The same state always gives the same bytes."""
        self.write(state, buffer := io.BytesIO())
        return buffer.getvalue()

    def write(self, state: State, target: BinaryIO) -> None:
        method = zipfile.ZIP_DEFLATED if self.compressed else zipfile.ZIP_STORED
        with zipfile.ZipFile(target, "w", method, compresslevel=1) as archive:

            def store(array: NDArray[Any]) -> dict[str, str]:
                name = f"{len(archive.namelist())}.npy"
                with archive.open(name, "w", force_zip64=True) as file:
                    np.lib.format.write_array(file, array, allow_pickle=False)
                return {_ARRAY: name}

            contents = json.dumps(self.header() | state, default=store)
            archive.writestr(zipfile.ZipInfo(_CONTENTS), contents)

    def load(
        self,
        data: bytes,
        source: str | PathLike[str],
        build: Callable[[State], Loaded],
    ) -> Loaded:
        """`build` validates the state with `require` and `checked_array`."""
        with self.reading(source), zipfile.ZipFile(io.BytesIO(data)) as archive:

            def restore(value: State) -> Any:
                if set(value) != {_ARRAY}:
                    return value
                stored = io.BytesIO(archive.read(value[_ARRAY]))
                return np.lib.format.read_array(stored, allow_pickle=False)

            contents = archive.read(_CONTENTS)
            self.check_header(json.loads(contents), source)
            return build(json.loads(contents, object_hook=restore))


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def checked_array(
    state: State,
    name: str,
    dtype: DTypeLike,
    shape: tuple[int | None, ...],
    within: tuple[int, int] | None = None,
) -> NDArray[Any]:
    """`state[name]`, if it has this type and shape, and values in `range(*within)`.

    `None` in the shape stands for any length.
    """
    array = state[name]
    require(isinstance(array, np.ndarray), f"{name} is not an array")
    require(array.dtype == dtype, f"{name} has the type {array.dtype}")
    fits = array.ndim == len(shape) and all(
        wanted in (None, found)
        for wanted, found in zip(shape, array.shape, strict=True)
    )
    require(fits, f"{name} has the shape {array.shape}")
    if array.dtype.kind == "f":
        require(np.isfinite(array).all(), f"{name} is not finite")
    if within is not None and array.size:
        in_range = within[0] <= array.min() and array.max() < within[1]
        require(in_range, f"{name} is out of range")
    return np.ascontiguousarray(array)


def checked_bounds(state: State, name: str, total: int) -> NDArray[np.int32]:
    """`state[name]`, if it rises from 0 to `total`."""
    bounds = checked_array(state, name, np.int32, (None,))
    spans_all = len(bounds) and bounds[0] == 0 and bounds[-1] == total
    require(spans_all and (np.diff(bounds) >= 0).all(), f"{name} is out of order")
    return bounds


def checked_labels(state: State, name: str = "labels") -> tuple[str, ...]:
    labels = tuple(state[name])
    require(all(isinstance(label, str) for label in labels), f"{name} are not text")
    require(len(set(labels)) == len(labels), f"{name} repeat")
    return labels


def digest_of(state: Any) -> str:
    """Equal for equal JSON values and arrays, before and after storing."""
    digest = hashlib.sha256()

    def add(array: NDArray[Any]) -> list[Any]:
        digest.update(np.ascontiguousarray(array).data)
        return [str(array.dtype), array.shape]

    digest.update(json.dumps(state, default=add, sort_keys=True).encode())
    return digest.hexdigest()[:32]
