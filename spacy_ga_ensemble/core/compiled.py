"""Loops that are written once, and run as machine code or as plain Python.

Both ways give the same bits, if a loop keeps to these rules:

- Arithmetic on a float32 has only float32 operands, or casts it with `np.float64`.
- Functions of floats come from `math`, and take doubles.
- A bool or a narrow integer is cast before it is added to another.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import update_wrapper
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Floats, Ints

Function = TypeVar("Function", bound=Callable[..., Any])

# Plain Python tags this many tokens in less time than numba takes to load.
_SMALL_TOKENS = 200
_uncompiled = ContextVar("uncompiled", default=False)
# What a process may spend uncompiled, before machine code would have been cheaper.
_seconds_left = 1.0

# A C-ordered matrix of float32, or of float16 viewed as uint16.
Rows = NDArray[np.float32] | NDArray[np.uint16]


class Loop:
    """numba is imported only when a loop first needs machine code."""

    def __init__(self, function: Callable[..., Any], allocates: bool = False) -> None:
        update_wrapper(self, function)
        self.function = function
        self.allocates = allocates
        self._machine_code: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if _uncompiled.get():
            return self.function(*arguments)
        if self._machine_code is None:
            from spacy_ga_ensemble.core.machine_code import MachineCode

            always_compile()
            self._machine_code = MachineCode(self, arguments)
        return self._machine_code.call(arguments)


def compiled(function: Function) -> Function:
    """A loop that works in the arrays that it is given, and makes and returns none.

    It is inlined into the loops that call it. It does not check array bounds, so
    whatever it indexes with must be validated when it is loaded.
    """
    return cast(Function, Loop(function))


def compiled_with_arrays(function: Function) -> Function:
    """A loop that makes or returns arrays, or that serves one. It is not inlined."""
    return cast(Function, Loop(function, allocates=True))


def in_numpy(loop: Function) -> Function:
    """The loop's own source, for arithmetic that works on whole arrays as well."""
    return cast(Function, cast(Loop, loop).function)


def always_compile() -> None:
    global _seconds_left
    _seconds_left = 0.0


def is_worth_compiling(tokens: int) -> bool:
    return _seconds_left <= 0 or tokens > _SMALL_TOKENS


def compiled_if_worthwhile(tokens: int) -> AbstractContextManager[None]:
    return nullcontext() if is_worth_compiling(tokens) else uncompiled()


@contextmanager
def uncompiled() -> Iterator[None]:
    """Run loops as plain Python, in this thread."""
    global _seconds_left
    started, earlier = time.thread_time(), _uncompiled.set(True)
    try:
        with np.errstate(over="ignore"):  # hashes wrap around
            yield
    finally:
        _uncompiled.reset(earlier)
        _seconds_left -= time.thread_time() - started


@compiled
def add_rows(
    target: Floats,
    to: int,
    source: Rows,
    rows: Ints,
    scales: Floats | None,
    count: int | np.uint64,
) -> None:
    """`target[to] += scales[i] * source[rows[i]]`, for each `i < count` in turn.

    Only for loops to call. Compiled ones get `row_instructions` in its place.
    """
    values = source.view(np.float16) if source.dtype == np.uint16 else source
    for i in range(count):
        row = values[rows[i]].astype(np.float32)
        target[to] += row if scales is None else row * scales[i]
