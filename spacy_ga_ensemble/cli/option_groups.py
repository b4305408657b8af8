"""Offering several options in place of one parameter of a command."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from spacy_ga_ensemble.cli.app import Command


def option_group(
    name: str, options: Iterable[inspect.Parameter], build: Callable[..., object]
) -> Callable[[Command], Command]:
    """The command's parameter `name` gets what `build` makes of the options' values."""
    shared = list(options)

    def offer(function: Command) -> Command:
        own = inspect.signature(function).parameters.values()
        offered = [*(each for each in own if each.name != name), *shared]

        @functools.wraps(function)
        def run(**arguments: Any) -> None:
            values = {each.name: arguments.pop(each.name) for each in shared}
            function(**arguments, **{name: build(**values)})

        run.__signature__ = inspect.Signature(offered)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in offered}
        return run

    return offer
