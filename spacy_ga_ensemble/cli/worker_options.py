"""The options that say where a command's work runs."""

from typing import Annotated

import typer

FittingJobsOption = Annotated[
    int | None,
    typer.Option(help="Processes; -1 for every core. Default: the cores, up to 4."),
]
JobsOption = Annotated[int, typer.Option(help="Processes; -1 for every core.")]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="The address of a Dask scheduler to work on."),
]
