"""The options that `evolve`, `combine` and `vote` share."""

import os
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

import typer

from spacy_ga_ensemble.core.errors import EnsembleError

SystemsArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="NAME=PREDICTIONS...", help="Each system's name and its output file."
    ),
]
ParameterOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=VALUE", help="A setting of the strategy, such as generations=100."
    ),
]
MinVotesOption = Annotated[
    int | None, typer.Option(help="How many members must agree, at least.")
]
ThresholdOption = Annotated[
    float | None, typer.Option(help="The least confidence of an entity, from 0 to 1.")
]

# These have a default in `combine`, and the pipeline's own value in `evolve`.
STRATEGY = typer.Option(
    help="How to find the weights: ga, no-gold, ekbal-saha, nsga2, logistic, svm, "
    "majority, f1 or class-f1."
)
RULE = typer.Option(help="Vote on each whole entity (span), or each tag (token).")
BETA = typer.Option(help="Maximise F-beta: 2 favours recall, and 0.5 precision.")
FALLBACK = typer.Option(
    "--fallback/--no-fallback",
    help="Keep a baseline or a member that proves better than the strategy.",
)
PRUNE = typer.Option("--prune/--no-prune", help="Drop the members that add nothing.")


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
