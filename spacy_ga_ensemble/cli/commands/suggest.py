from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from spacy_ga_ensemble.cli.app import command
from spacy_ga_ensemble.cli.user_code import CodeOption, import_user_code


@command("suggest")
def suggest_command(
    pipeline: Annotated[
        str, typer.Argument(metavar="DIR", help="A pipeline, by path or name.")
    ],
    text: Annotated[
        Path,
        typer.Argument(
            metavar="TEXT", help='Raw text, or JSONL with "text": a file or a folder.'
        ),
    ],
    *,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The JSONL file to write.")
    ],
    count: Annotated[
        int, typer.Option("--count", "-n", help="How many sentences to choose.")
    ] = 100,
    encoding: Annotated[str, typer.Option(help="The encoding of the text.")] = "utf-8",
    code: CodeOption = None,
) -> None:
    """Choose the sentences most worth labelling, for Prodigy or doccano."""
    from spacy_ga_ensemble.api.suggest import suggest

    import_user_code(code)
    with tqdm(desc="Reading", unit=" sentences", mininterval=1, delay=1) as bar:

        def show(sentences: int) -> None:
            bar.update(sentences - bar.n)

        result = suggest(
            pipeline, text, output, count=count, encoding=encoding, progress=show
        )
    chosen = len(result.records)
    print(
        f"Chose {chosen:,} of {result.sentences:,} sentences. "
        f"The members disagree on {result.disputed:,} of them."
    )
    if chosen < min(count, result.sentences):
        print("The others were near-duplicates, or had no words.")
    print(f"Wrote {output}")
