"""The options that `evolve`, `combine` and `vote` share."""

from typing import Annotated

import typer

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
