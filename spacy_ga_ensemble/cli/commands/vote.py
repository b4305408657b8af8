from pathlib import Path
from typing import Annotated

import typer

from spacy_ga_ensemble.cli import search_options as shared
from spacy_ga_ensemble.cli.app import command
from spacy_ga_ensemble.cli.corpus_options import with_corpus_options
from spacy_ga_ensemble.cli.output_options import FORMATS_HELP
from spacy_ga_ensemble.corpus import CorpusOptions


@command("vote")
@with_corpus_options
def vote_command(
    weights: Annotated[
        Path, typer.Argument(metavar="WEIGHTS", help="The file that `combine` wrote.")
    ],
    text: Annotated[
        Path,
        typer.Argument(
            metavar="TEXT", help="The text that the systems tagged, labelled or not."
        ),
    ],
    systems: shared.SystemsArgument,
    *,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help=f"{FORMATS_HELP} Any other gives .conll's."
        ),
    ],
    threshold: shared.ThresholdOption = None,
    explain: Annotated[
        Path | None,
        typer.Option(help="Gets the votes on every candidate, as JSON lines."),
    ] = None,
    corpus: CorpusOptions,
) -> None:
    """Apply weights to the systems' output on new text."""
    from spacy_ga_ensemble.api.vote import vote

    entities = vote(
        weights,
        text,
        shared.systems_of(systems),
        output,
        threshold=threshold,
        explain=explain,
        options=corpus,
    )
    print(f"Wrote {len(entities):,} entities to {output}")
