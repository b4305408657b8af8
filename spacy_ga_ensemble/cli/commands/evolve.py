from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from spacy_ga_ensemble.cli import search_options as shared
from spacy_ga_ensemble.cli.app import command
from spacy_ga_ensemble.cli.named_arguments import parameters_of
from spacy_ga_ensemble.cli.progress import progress_bars
from spacy_ga_ensemble.cli.search_summary import print_search
from spacy_ga_ensemble.cli.worker_options import JobsOption, SchedulerOption


@command("evolve")
def evolve_command(
    pipeline: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder that `train` wrote.")
    ],
    strategy: Annotated[str | None, shared.STRATEGY] = None,
    parameter: shared.ParameterOption = None,
    rule: Annotated[str | None, shared.RULE] = None,
    beta: Annotated[float | None, shared.BETA] = None,
    min_votes: shared.MinVotesOption = None,
    threshold: shared.ThresholdOption = None,
    fallback: Annotated[bool | None, shared.FALLBACK] = None,
    prune: Annotated[bool | None, shared.PRUNE] = None,
    seed: Annotated[
        int | None, typer.Option(help="The same seed gives the same weights.")
    ] = None,
    jobs: JobsOption = 1,
    scheduler: SchedulerOption = None,
    work_dir: Annotated[
        Path | None, typer.Option(help="Where the vote table is. Default: DIR.work.")
    ] = None,
) -> None:
    """Learn a pipeline's weights again, with other settings.

    No member is trained again. Other settings stay as they were in training.
    """
    from spacy_ga_ensemble.api.evolve import evolve

    with progress_bars() as progress:
        result = evolve(
            pipeline,
            strategy=strategy,
            parameters=parameters_of(parameter),
            rule=rule,
            beta=beta,
            min_votes=min_votes,
            threshold=threshold,
            fallback=fallback,
            prune=prune,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            work_dir=work_dir,
            progress=partial(progress, "Evolving"),
        )
    print_search(result)
    print(f"Wrote the weights in {pipeline}")
