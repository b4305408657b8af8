import json
from pathlib import Path
from typing import Annotated

import typer
from wasabi import table

from spacy_ga_ensemble.cli.app import command
from spacy_ga_ensemble.cli.corpus_options import print_corpus, with_corpus_options
from spacy_ga_ensemble.cli.user_code import CodeOption, import_user_code
from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.core.scoring import Score
from spacy_ga_ensemble.corpus import CorpusOptions


@command("evaluate")
@with_corpus_options
def evaluate_command(
    pipeline: Annotated[
        str, typer.Argument(metavar="DIR", help="A pipeline, by path or name.")
    ],
    source: Annotated[
        Path, typer.Argument(metavar="TEST", help="A labelled file, or a folder.")
    ],
    *,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Also write the scores as JSON."),
    ] = None,
    code: CodeOption = None,
    corpus: CorpusOptions,
) -> None:
    """Score a pipeline on a labelled corpus, by label and by member."""
    from spacy_ga_ensemble.api.evaluate import evaluate

    import_user_code(code)
    result = evaluate(pipeline, source, options=corpus, on_read=print_corpus)
    _print_scores("Label", [*result.labels.items(), ("all labels", result.overall)])
    if result.members:
        _print_scores("Member", [*result.members.items(), ("pipeline", result.overall)])
    if output is not None:
        write_whole(output, json.dumps(result.to_json(), indent=2).encode())
        print(f"Wrote {output}")


def _print_scores(heading: str, scores: list[tuple[str, Score]]) -> None:
    rows = [
        (name, *(f"{100 * rate:.2f}" for rate in (s.precision, s.recall, s.f1)), s.gold)
        for name, s in scores
    ]
    header = (heading, "Precision", "Recall", "F1", "Entities")
    print(table(rows, header=header, divider=True, aligns=("l", "r", "r", "r", "r")))
