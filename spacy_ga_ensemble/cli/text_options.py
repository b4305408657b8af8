"""The options of commands that read unlabelled text."""

from typing import Annotated

import typer

TextColumnOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help='The column or field of the text, if it is not "text".'
    ),
]
IdColumnOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help='The column or field of the id, if it is not "id".'
    ),
]
