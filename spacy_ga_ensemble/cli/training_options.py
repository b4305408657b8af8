"""The argument and options that `train` and `select-features` share."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from spacy_ga_ensemble.cli.option_groups import option_group
from spacy_ga_ensemble.cli.user_code import CodeOption, import_user_code
from spacy_ga_ensemble.cli.worker_options import FittingJobsOption, SchedulerOption

TrainArgument = Annotated[
    Path, typer.Argument(metavar="TRAIN", help="A labelled file, or a folder.")
]
# Keyword arguments that both commands' API functions take.
TrainingOptions = dict[str, Any]


def _training_options(
    *,
    preset: Annotated[
        str | None,
        typer.Option(
            help="The set of members: efficiency, accuracy, ekbal-saha or szarvas. "
            "Default: efficiency, or in select-features the method's own."
        ),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="A spaCy config file, in place of a preset.")
    ] = None,
    jobs: FittingJobsOption = None,
    scheduler: SchedulerOption = None,
    seed: Annotated[
        int | None, typer.Option(help="The same seed gives the same result.")
    ] = None,
    work_dir: Annotated[
        Path | None,
        typer.Option(help="The folder for working files. Default: OUTPUT.work."),
    ] = None,
    code: CodeOption = None,
) -> TrainingOptions:
    import_user_code(code)
    return {
        "preset": preset,
        "config": config,
        "jobs": jobs,
        "scheduler": scheduler,
        "seed": seed,
        "work_dir": work_dir,
    }


# Offers them in place of the parameter `training: TrainingOptions`.
with_training_options = option_group(
    "training",
    inspect.signature(_training_options).parameters.values(),
    _training_options,
)
