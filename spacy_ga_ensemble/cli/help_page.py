"""A command's `--help`, laid out alike under every release of Typer.

Typer's own shows Python's types, such as `<list[Path]>`.
"""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from typer.core import TyperCommand

# For an option that does not name its own value.
_PLACEHOLDERS = {Path: "PATH", int: "N", float: "NUMBER", str: "NAME"}


class PlainCommand(TyperCommand):
    def arguments(self) -> list[str]:
        return [_argument(each) for each in self.params if _is_argument(each)]

    def sections(self) -> dict[str, list[tuple[str, str]]]:
        """By heading, each parameter as it is typed, and what it means."""
        sections: dict[str, list[tuple[str, str]]] = {}
        for each in self.params:
            if _is_argument(each):
                heading, typed = "Arguments", _argument(each)
            else:
                heading = getattr(each, "rich_help_panel", None) or "Options"
                typed = self._option(each)
            sections.setdefault(heading, []).append((typed, _meaning(each)))
        return sections

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*self.arguments(), "[OPTIONS]"]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        for heading, rows in self.sections().items():
            with formatter.section(heading):
                formatter.write_dl(rows)

    def _option(self, option: Any) -> str:
        names = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
        if option.is_flag:
            return names
        assert self.callback
        annotation = inspect.signature(self.callback).parameters[option.name].annotation
        return f"{names} {option.metavar or next(_placeholders(annotation), 'VALUE')}"


def _is_argument(parameter: Any) -> bool:
    return parameter.param_type_name == "argument"


def _argument(argument: Any) -> str:
    return argument.metavar or argument.name.upper()


def _placeholders(annotation: Any) -> Iterator[str]:
    yield from (word for kind, word in _PLACEHOLDERS.items() if annotation is kind)
    for inner in get_args(annotation):
        yield from _placeholders(inner)


def _meaning(parameter: Any) -> str:
    # An old Typer on a new Click loses an argument's help.
    meaning, default = parameter.help or "", parameter.default
    if _is_argument(parameter):
        return meaning
    if parameter.required:
        return f"{meaning} Required."
    if parameter.is_flag:
        return meaning + " On by default." * (default is True)
    return meaning + f" Default: {default}." * (default is not None)
