"""The errors and warnings that are meant for users."""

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
