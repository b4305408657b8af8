import json
from pathlib import Path
from typing import Annotated

import typer

from spacy_ga_ensemble.cli.app import command
from spacy_ga_ensemble.cli.corpus_options import print_corpus, with_corpus_options
from spacy_ga_ensemble.cli.evaluation_summary import print_evaluation
from spacy_ga_ensemble.cli.output_options import FORMATS_HELP
from spacy_ga_ensemble.cli.search_options import ThresholdOption
from spacy_ga_ensemble.cli.user_code import CodeOption, import_user_code
from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.corpus import CorpusOptions


@command("evaluate")
@with_corpus_options
def evaluate_command(
    pipeline: Annotated[
        str,
        typer.Argument(
            metavar="DIR",
            help="A pipeline, by path or name, or a file of predictions on TEST.",
        ),
    ],
    source: Annotated[
        Path, typer.Argument(metavar="TEST", help="A labelled file, or a folder.")
    ],
    *,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Also write the scores as JSON."),
    ] = None,
    predictions: Annotated[
        Path | None,
        typer.Option(help=f"Also write the entities that were found. {FORMATS_HELP}"),
    ] = None,
    threshold: ThresholdOption = None,
    work_dir: Annotated[
        Path | None,
        typer.Option(
            help="The vote table's folder, to score seen and new entities apart. "
            "Default: DIR.work."
        ),
    ] = None,
    code: CodeOption = None,
    corpus: CorpusOptions,
) -> None:
    """Score a pipeline, or predictions, on a labelled corpus."""
    from spacy_ga_ensemble.api.evaluate import evaluate
    from spacy_ga_ensemble.api.overwriting import check_apart, check_not_an_input
    from spacy_ga_ensemble.api.saved_ensemble import own_files

    if output is not None:
        inputs = [source, *source.rglob("*"), *own_files(pipeline, work_dir)]
        check_not_an_input(output, *inputs)
    check_apart("the scores and the predictions", output, predictions)
    import_user_code(code)
    result = evaluate(
        pipeline,
        source,
        threshold=threshold,
        predictions=predictions,
        work_dir=work_dir,
        options=corpus,
        on_read=print_corpus,
    )
    print_evaluation(result)
    if predictions is not None:
        print(f"Wrote {predictions}")
    if output is not None:
        write_whole(output, json.dumps(result.to_json(), indent=2).encode())
        print(f"Wrote {output}")
