"""One way to compile a loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile with numba on first use, and keep the machine code on disk.

    Compiled loops do not check array bounds, so whatever they index with must be
    validated when it is loaded.
    """
    try:
        return cast(Function, numba.njit(cache=True, nogil=True)(function))
    except RuntimeError:
        # Neither the install nor the user's cache folder is writable.
        return cast(Function, numba.njit(nogil=True)(function))
