import json
from pathlib import Path
from typing import Annotated, Any

import typer

from spacy_ga_ensemble.cli.app import command
from spacy_ga_ensemble.cli.corpus_options import print_corpus, with_corpus_options
from spacy_ga_ensemble.cli.progress import progress_bars
from spacy_ga_ensemble.cli.training_options import (
    TrainArgument,
    TrainingOptions,
    with_training_options,
)
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.corpus import CorpusOptions
from spacy_ga_ensemble.factories.encoder import DEFAULT_LAYERS


@command("train")
@with_corpus_options
@with_training_options
def train_command(
    source: TrainArgument,
    *,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the pipeline.")
    ],
    dev: Annotated[
        Path | None, typer.Option(help="More labelled text, which shapes the weights.")
    ] = None,
    encoder: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME_OR_PATH",
            help="A pretrained BERT-like model for members to read. Repeatable.",
        ),
    ] = None,
    encoder_layers: Annotated[
        int, typer.Option(help="How many of an encoder's layers to keep.")
    ] = DEFAULT_LAYERS,
    teacher: Annotated[
        str | None,
        typer.Option(
            metavar="PIPELINE",
            help="A spaCy pipeline that labels the --unlabelled text.",
        ),
    ] = None,
    vectors: Annotated[
        str | None,
        typer.Option(help="A spaCy pipeline with word vectors, by name or path."),
    ] = None,
    unlabelled: Annotated[
        Path | None, typer.Option(help="Raw text, for word classes or for a --teacher.")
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
    training: TrainingOptions,
    corpus: CorpusOptions,
) -> None:
    """Fit the members, evolve their vote, and save a spaCy pipeline."""
    from spacy_ga_ensemble.api.train import train
    from spacy_ga_ensemble.cli.search_summary import print_search

    with progress_bars() as progress:
        result = train(
            source,
            output,
            dev=dev,
            encoders=encoder or (),
            encoder_layers=encoder_layers,
            teacher=teacher,
            vectors=vectors,
            unlabelled=unlabelled,
            gazetteers=gazetteer or (),
            features=[_template_spec(each) for each in feature or ()],
            lowercase=lowercase,
            options=corpus,
            progress=progress,
            on_read=print_corpus,
            **training,
        )
    if result.search is not None:
        print_search(result.search)
    print(f"Wrote {output}")


def _template_spec(text: str) -> str | dict[str, Any]:
    try:
        return json.loads(text) if text.lstrip().startswith("{") else text
    except ValueError as error:
        raise EnsembleError(f"--feature {text} is not valid JSON: {error}.") from None
