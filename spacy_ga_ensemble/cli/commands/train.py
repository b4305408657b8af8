import json
from pathlib import Path
from typing import Annotated, Any

import typer

from spacy_ga_ensemble.cli.app import command
from spacy_ga_ensemble.cli.corpus_options import print_corpus, with_corpus_options
from spacy_ga_ensemble.cli.progress import progress_bars
from spacy_ga_ensemble.cli.user_code import CodeOption, import_user_code
from spacy_ga_ensemble.cli.worker_options import FittingJobsOption, SchedulerOption
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.corpus import CorpusOptions


@command("train")
@with_corpus_options
def train_command(
    source: Annotated[
        Path, typer.Argument(metavar="TRAIN", help="A labelled file, or a folder.")
    ],
    *,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the pipeline.")
    ],
    dev: Annotated[
        Path | None, typer.Option(help="More labelled text, which shapes the weights.")
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(help="efficiency (the default), accuracy, ekbal-saha or szarvas."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="A spaCy config file, in place of a preset.")
    ] = None,
    vectors: Annotated[
        str | None,
        typer.Option(help="A spaCy pipeline with word vectors, by name or path."),
    ] = None,
    unlabelled: Annotated[
        Path | None, typer.Option(help="Raw text to learn word classes from.")
    ] = None,
    gazetteer: Annotated[
        list[Path] | None,
        typer.Option(help="A word list, one phrase a line. Repeat it for more lists."),
    ] = None,
    feature: Annotated[
        list[str] | None,
        typer.Option(
            help="A template for every member, by name or as JSON. Repeatable."
        ),
    ] = None,
    lowercase: Annotated[
        bool, typer.Option("--lowercase", help="Also learn to tag lower-cased text.")
    ] = False,
    jobs: FittingJobsOption = None,
    scheduler: SchedulerOption = None,
    seed: Annotated[
        int | None, typer.Option(help="The same seed gives the same model.")
    ] = None,
    work_dir: Annotated[
        Path | None,
        typer.Option(help="For the vote table and the cache. Default: OUTPUT.work."),
    ] = None,
    code: CodeOption = None,
    corpus: CorpusOptions,
) -> None:
    """Fit the members, evolve their vote, and save a spaCy pipeline."""
    from spacy_ga_ensemble.api.train import train
    from spacy_ga_ensemble.cli.search_summary import print_search

    import_user_code(code)
    with progress_bars() as progress:
        result = train(
            source,
            output,
            dev=dev,
            preset=preset,
            config=config,
            vectors=vectors,
            unlabelled=unlabelled,
            gazetteers=gazetteer or (),
            features=[_template_spec(each) for each in feature or ()],
            lowercase=lowercase,
            jobs=jobs,
            scheduler=scheduler,
            seed=seed,
            work_dir=work_dir,
            options=corpus,
            progress=progress,
            on_read=print_corpus,
        )
    if result.search is not None:
        print_search(result.search)
    print(f"Wrote {output}")


def _template_spec(text: str) -> str | dict[str, Any]:
    try:
        return json.loads(text) if text.lstrip().startswith("{") else text
    except ValueError as error:
        raise EnsembleError(f"--feature {text} is not valid JSON: {error}.") from None
