"""The errors and warnings that are meant for users."""

import math
import warnings
from os import PathLike


class EnsembleError(ValueError):
    """Something that the user can fix. Commands print it without a traceback."""


class InputError(EnsembleError):
    """A fault in a file, named as `file:line`."""

    def __init__(
        self, problem: str, path: str | PathLike[str], line: int | None = None
    ) -> None:
        super().__init__(problem, path, line)  # keeps it picklable for workers
        self.problem = problem
        self.path = path
        self.line = line

    def __str__(self) -> str:
        place = str(self.path) if self.line is None else f"{self.path}:{self.line}"
        return f"{place}: {self.problem}"


class EnsembleWarning(UserWarning):
    """Something that the user should know, though the job can go on."""


def warn(message: str) -> None:
    warnings.warn(message, EnsembleWarning, stacklevel=3)


def check_range(
    setting: str, value: object, lowest: float, highest: float = math.inf
) -> None:
    """spaCy lets `"3"` through as an int, so the type is checked too."""
    if not isinstance(value, int | float) or not lowest <= value <= highest:
        wanted = f"from {lowest} to {highest}"
        if highest == math.inf:
            wanted = f"of at least {lowest}"
        raise EnsembleError(f"`{setting}` must be a number {wanted}, not {value!r}.")
