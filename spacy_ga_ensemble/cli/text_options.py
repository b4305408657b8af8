"""The options of commands that read unlabelled text."""

from typing import Annotated

import typer

SPLIT_HELP = "What one text is in a text file: file, paragraph or line."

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
