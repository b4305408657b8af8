"""The commands that write labelled text: `tag`, `vote` and `convert`."""

import os
import sys
from pathlib import Path
from typing import Any

import spacy_ga_ensemble as api
from spacy_ga_ensemble.cli.app import counter
from spacy_ga_ensemble.cli.options import (
    CORPUS_HELP,
    FORMATS_HELP,
    PIPELINE,
    READING,
    SPLIT_HELP,
    output_flag,
    paths_and_systems,
    shared,
    with_flags,
)
from spacy_ga_ensemble.cli.summaries import counted, print_corpus
from spacy_ga_ensemble.core.errors import EnsembleError, printable
from spacy_ga_ensemble.training.plan import Flag


@with_flags(
    pipeline=PIPELINE,
    text=Flag(
        "INPUT",
        "Text, a table, JSONL, a corpus, a folder of those, or - for standard input.",
        ...,
    ),
    output=output_flag(f"{FORMATS_HELP} Default: JSONL on standard output.", None),
    split=Flag(
        "--split UNIT", f"{SPLIT_HELP} Default: file in a folder, and else paragraph."
    ),
    **shared("text_column", "id_column", "threshold", "always", "never"),
    **shared("jobs", "overwrite", "code"),
    **READING,
)
def tag(output: Path | None, **given: Any) -> None:
    """Find the entities in raw text."""
    is_piped = output is None or str(output) == "-"
    # A bar would be drawn among the records.
    is_hidden = is_piped and sys.stdout.isatty()
    with counter("Tagging", "texts", is_hidden=is_hidden) as show:
        try:
            result = api.tag(output=output or "-", progress=show, **given)
        except BrokenPipeError:  # as after `| head`, which is no fault
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return
    entities = counted(sum(result.entities.values()), "entity", "entities")
    summary = f"Found {entities} in {counted(result.texts, 'text')}."
    print(summary, file=sys.stderr if is_piped else sys.stdout)
    if not is_piped:
        print(f"Wrote {output}")


@with_flags(
    pipeline=PIPELINE,
    text=Flag(
        "INPUT", "What `tag` reads: a file, a folder, or - for standard input.", ...
    ),
    output=output_flag(
        "A file or folder of the same kind. Default: standard output.", "-"
    ),
    recall=Flag("--recall NUMBER", "The share of entities to hide completely.", 0.95),
    **shared("labels", "always", "never"),
    mask=Flag("--mask CHAR", "Put this for each hidden character, and not [LABEL]."),
    numbered=Flag(
        "--numbered", "Write [PER_1], with one number for each name of a text.", False
    ),
    split=Flag("--split UNIT", f"{SPLIT_HELP} Default: file."),
    **shared("text_column", "overwrite", "code"),
    **READING,
)
def redact(output: Path, **given: Any) -> None:
    """Hide the entities in a file or folder, to a stated recall."""
    is_piped = str(output) == "-"
    with counter("Redacting", "texts", is_hidden=is_piped) as show:
        result = api.redact(output=output, progress=show, **given)
    lines = []
    if expected := result.expected:
        low, high = expected.interval
        lines += [
            f"Expected recall: {expected.recall:.1%} ({low:.1%} to {high:.1%}), from "
            f"{expected.entities:,} {'new ' * expected.are_new}held-out entities of "
            f"{', '.join(expected.labels)}.",
            f"About {expected.needless:.1%} of the ordinary words are hidden too.",
            "Both figures are for text like the training text.",
        ]
    spans, texts = counted(result.hidden.total(), "span"), counted(result.texts, "text")
    lines.append(f"Hid {spans} in {texts}.")
    if result.unchanged:
        lines.append(f"Left as they were: {_some(result.unchanged)}")
    if result.left_out:
        lines.append(f"Not read, and so not in the output: {_some(result.left_out)}")
    lines += [] if is_piped else [f"Wrote {output}"]
    print(printable("\n".join(lines)), file=sys.stderr if is_piped else sys.stdout)


def _some(names: list[Any], most: int = 100) -> str:
    more = f" and {len(names) - most:,} more" * (len(names) > most)
    return ", ".join(map(str, names[:most])) + more


@with_flags(
    files=Flag(
        "[WEIGHTS] TEXT NAME=PREDICTIONS",
        "The file that `combine` wrote, or none for a majority vote. Then the text "
        "that the systems tagged, and each system's name and output file.",
        ...,
        repeats=True,
    ),
    output=output_flag(f"{FORMATS_HELP} Any other gives columns."),
    explain=Flag("--explain PATH", "Gets the votes on every candidate, as JSON lines."),
    **shared("threshold", "overwrite"),
    **READING,
)
def vote(files: list[str], **given: Any) -> None:
    """Merge systems' output, by weights or by majority."""
    paths, systems = paths_and_systems(files)
    if len(paths) not in (1, 2) or not systems:
        raise EnsembleError(
            "Expected any weights file, then the text, and then NAME=PREDICTIONS for "
            f"each system, such as crf=crf.conll. Found: {' '.join(files)}"
        )
    weights = paths[0] if len(paths) == 2 else None
    entities = api.vote(weights, paths[-1], systems, **given)
    print(f"Wrote {len(entities):,} entities to {given['output']}")


@with_flags(
    source=Flag("INPUT", CORPUS_HELP, ...),
    output=Flag("OUTPUT", FORMATS_HELP, ...),
    **shared("overwrite"),
    **READING,
)
def convert(source: Path, output: Path, **given: Any) -> None:
    """Convert a labelled file or folder to another format."""
    from spacy_ga_ensemble.pipeline.converting import convert

    print_corpus(convert(source, output, **given))
    print(f"Wrote {output}")
