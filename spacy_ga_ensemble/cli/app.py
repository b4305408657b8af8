"""The command group, and how its commands report errors and warnings."""

import functools
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import Any

import typer

from spacy_ga_ensemble.cli.help_page import PlainCommand
from spacy_ga_ensemble.core.errors import EnsembleError, EnsembleWarning, printable

app = typer.Typer(
    name="ga-ensemble",
    help="Train, combine and run weighted-vote NER ensembles.",
    epilog="Start with train, and then tag. COMMAND --help lists the options.",
    no_args_is_help=True,
)

Command = Callable[..., None]

_OUT_OF_MEMORY = (
    "Error: memory ran out, or a worker process was killed. Try --jobs 1, or fewer "
    "labels. Finished fits are kept, so training resumes."
)


def command(name: str) -> Callable[[Command], Command]:
    """Register a command whose user errors end in a message, not a traceback."""

    def register(function: Command) -> Command:
        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> None:
            with warnings.catch_warnings():
                warnings.simplefilter("always", EnsembleWarning)
                warnings.showwarning = _show_warning
                try:
                    function(*args, **kwargs)
                except (EnsembleError, OSError) as error:
                    print(printable(f"Error: {_message(error)}"), file=sys.stderr)
                    raise typer.Exit(1) from None
                except (MemoryError, BrokenExecutor):
                    print(_OUT_OF_MEMORY, file=sys.stderr)
                    raise typer.Exit(1) from None

        # Given this, the list of commands wraps a long summary and does not cut it.
        summary = (function.__doc__ or "").partition("\n")[0]
        return app.command(name, cls=PlainCommand, short_help=summary)(run)

    return register


def _message(error: Exception) -> str:
    if isinstance(error, FileNotFoundError) and error.filename and not error.filename2:
        return f"{error.filename}: there is no such file or folder."
    return str(error)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(printable(f"Warning: {message}"), file=sys.stderr)
