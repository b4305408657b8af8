"""Refusing an output that would replace an input, or another output."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.files import PathArgument


def check_not_an_input(output: PathArgument, *inputs: object) -> None:
    """Inputs that are not paths, such as Docs, are passed over."""
    output = Path(output)
    if output.is_dir():
        raise InputError("this is a folder. Give the name of a file to write.", output)
    if output.exists() and any(
        p.exists() and p.samefile(output) for p in _paths(inputs)
    ):
        raise InputError("this is one of the inputs, so it is left as it is.", output)


def check_outside(output: PathArgument, *inputs: object) -> None:
    """Also refuse a new file in an input folder, where it would be read as input."""
    if any(Path(output).resolve().is_relative_to(p.resolve()) for p in _paths(inputs)):
        raise InputError("the output must lie outside the text that is read.", output)
    check_not_an_input(output, *inputs)


def check_apart(
    what: str, first: PathArgument | None, second: PathArgument | None
) -> None:
    """what: the two outputs, such as "the JSON and the plot"."""
    if first and second and Path(first).resolve() == Path(second).resolve():
        raise InputError(f"{what} need a file each.", first)


def _paths(inputs: Iterable[object]) -> list[Path]:
    return [Path(each) for each in inputs if isinstance(each, str | PathLike)]
