"""Arguments of the form NAME=VALUE."""

import os
from itertools import takewhile
from pathlib import Path
from typing import Any

from spacy_ga_ensemble.core.errors import EnsembleError


def by_name(pairs: list[str] | None, form: str) -> dict[str, str]:
    """Read arguments of the `form` NAME=VALUE."""
    values: dict[str, str] = {}
    for pair in pairs or ():
        name, _, value = (part.strip() for part in pair.partition("="))
        if not (name and value):
            raise EnsembleError(f"Expected {form}, and found {pair!r}.")
        if name in values:
            raise EnsembleError(f"The name {name!r} is given twice.")
        values[name] = value
    return values


def systems_of(pairs: list[str]) -> dict[str, str]:
    systems = by_name(pairs, "NAME=PREDICTIONS, such as crf=crf.conll")
    # Not every shell expands a `~` that follows an `=`.
    return {name: os.path.expanduser(path) for name, path in systems.items()}  # noqa: PTH111


def is_path(argument: str) -> bool:
    return "=" not in argument or Path(argument).exists()


def paths_and_systems(arguments: list[str]) -> tuple[list[Path], dict[str, str]]:
    """The paths that come before the first NAME=PREDICTIONS, and those."""
    paths = list(takewhile(is_path, arguments[:2]))
    return [Path(each) for each in paths], systems_of(arguments[len(paths) :])


def parameters_of(pairs: list[str] | None) -> dict[str, Any]:
    parameters = {}
    for name, value in by_name(pairs, "NAME=VALUE, such as runs=4").items():
        try:
            parameters[name] = int(value) if value.isdecimal() else float(value)
        except ValueError:
            raise EnsembleError(f"{name} must be a number, not {value!r}.") from None
    return parameters
