"""The arguments that `compare` and `report` share."""

from pathlib import Path
from typing import Annotated

import typer

EnsembleArgument = Annotated[
    str,
    typer.Argument(metavar="DIR", help="A pipeline, or a weights file from `combine`."),
]
TestSystemsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NAME=PREDICTIONS]...",
        help="With a weights file: each system's output on the test text.",
    ),
]
WorkDirOption = Annotated[
    Path | None, typer.Option(help="The folder of the vote table. Default: DIR.work.")
]
