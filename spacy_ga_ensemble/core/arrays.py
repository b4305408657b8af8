"""Array types, and the bounds that cut tokens into sentences and documents."""

import ctypes
import sys
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int32]
Keys = NDArray[np.int64]
Halves = NDArray[np.float16]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Mask = NDArray[np.bool_]


def bounds_of(lengths: ArrayLike) -> Ints:
    """Lengths [2, 3] give bounds [0, 2, 5]: range `i` is `bounds[i]:bounds[i + 1]`."""
    if isinstance(lengths, list):  # several times faster on the few of one short text
        return np.array([0, *accumulate(lengths)], dtype=np.int32)
    lengths = np.asarray(lengths, dtype=np.int32)
    bounds = np.zeros(len(lengths) + 1, dtype=np.int32)
    np.cumsum(lengths, out=bounds[1:])
    return bounds


def filled(shape: int | tuple[int, ...], value: int) -> Ints:
    """As `np.full`, in a third of its time on the few values of one short text."""
    array = np.empty(shape, dtype=np.int32)
    array.fill(value)
    return array


def return_freed_memory() -> None:
    """glibc keeps that of freed arrays, and does not use it again for large ones."""
    if sys.platform == "linux" and (
        trim := getattr(ctypes.CDLL(None), "malloc_trim", None)
    ):
        trim(0)


def longest_of(bounds: Ints) -> int:
    return int((bounds[1:] - bounds[:-1]).max(initial=0))


def owners_of(bounds: Ints) -> Ints:
    """Bounds [0, 2, 5] give [0, 0, 1, 1, 1]: the range that holds each position."""
    return np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))


def ranges_from(starts: NDArray[Any], bounds: Ints) -> Keys:
    """Starts [7, 1] and bounds [0, 2, 5] give [7, 8, 1, 2, 3]."""
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], np.diff(bounds))
