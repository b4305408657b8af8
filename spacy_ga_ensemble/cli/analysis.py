"""The commands that score an ensemble, and those that use one to improve labels."""

import json
from pathlib import Path
from typing import Any

import spacy_ga_ensemble as api
from spacy_ga_ensemble.cli.app import counter, progress_bars
from spacy_ga_ensemble.cli.options import (
    CORPUS_HELP,
    FORMATS_HELP,
    PIPELINE,
    READING,
    SPLIT_HELP,
    output_flag,
    shared,
    systems_of,
    with_flags,
)
from spacy_ga_ensemble.cli.summaries import (
    print_adjudication,
    print_comparison,
    print_corpus,
    print_evaluation,
)
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.core.outputs import IsOwn, check_outputs
from spacy_ga_ensemble.corpus.corpus import Corpus
from spacy_ga_ensemble.training.plan import Flag

_ENSEMBLE = Flag("DIR", "A pipeline, or a weights file from `combine`.", ...)
_TEST = Flag("TEST", CORPUS_HELP, ...)
_SYSTEMS = Flag(
    "NAME=PREDICTIONS",
    "With a weights file: each system's output on the test text.",
    repeats=True,
    parse=systems_of,
)
_OR_TRAINING = "A labelled corpus. Default: the training text."


@with_flags(
    pipeline=Flag(
        "DIR", "A pipeline, by path or name, or a file of predictions on TEST.", ...
    ),
    corpus=_TEST,
    output=output_flag("Also write the scores as JSON.", None),
    predictions=Flag(
        "--predictions PATH", f"Also write the entities that were found. {FORMATS_HELP}"
    ),
    recall=Flag("--recall NUMBER", "Also score what `redact` hides at this recall."),
    **shared("labels", "threshold"),
    work_dir=Flag(
        "--work-dir PATH",
        "The vote table's folder, to score seen and new entities apart. "
        "Default: DIR.work.",
    ),
    **shared("overwrite", "code"),
    **READING,
)
def evaluate(pipeline: str, output: Path | None, **given: Any) -> None:
    """Score a pipeline, or predictions, on a labelled corpus."""
    predictions = given["predictions"]
    if output is not None:
        _check_outputs([(output, _is_scores), (predictions, None)], pipeline, given)
    result = api.evaluate(pipeline, on_read=print_corpus, **given)
    print_evaluation(result)
    if predictions is not None:
        print(f"Wrote {predictions}")
    if output is not None:
        _write_json(output, result.to_json())


@with_flags(
    ensemble=_ENSEMBLE,
    test=_TEST,
    systems=_SYSTEMS,
    output=output_flag("Also write it all as JSON.", None),
    plot=Flag(
        "--plot PATH", "Draw the intervals and curves in a .png, .svg or .pdf file."
    ),
    runs=Flag("--runs N", "Runs of each GA, for the ANOVA.", 10),
    ecoc=Flag(
        "--ecoc/--no-ecoc",
        "Score error-correcting output codes. Default: where that is quick.",
    ),
    qbc=Flag("--qbc", "Add a row for simulated query by committee.", False),
    select_features=Flag(
        "--select-features", "Add a row for GA feature selection.", False
    ),
    training_curve=Flag("--training-curve", "Train again on growing samples.", False),
    train=Flag(
        "--train PATH",
        "The training corpus, for POS or chunk features or a lost vote table.",
    ),
    seed=Flag("--seed N", "The same seed gives the same table.", 0),
    **shared("jobs", "scheduler", "work_dir", "overwrite", "code"),
    **READING,
)
def compare(
    ensemble: str, output: Path | None, plot: Path | None, **given: Any
) -> None:
    """Score every way of combining the members."""
    from spacy_ga_ensemble.analysis.plots import check_plot, is_plot, save_plot

    _check_outputs([(output, _is_comparison), (plot, is_plot)], ensemble, given)
    del given["overwrite"]  # the function writes nothing
    if plot is not None:
        check_plot(plot)
    with progress_bars() as progress:
        result = api.compare(ensemble, progress=progress, on_read=print_corpus, **given)
    print_comparison(result)
    if output is not None:
        _write_json(output, result.to_json())
    if plot is not None:
        save_plot(result, plot)
        print(f"Wrote {plot}")


def _check_outputs(
    outputs: list[tuple[Path | None, IsOwn | None]], ensemble: str, given: Any
) -> None:
    """For the files that a command writes itself, after its function has returned."""
    from spacy_ga_ensemble.pipeline.work_folder import ensemble_files

    inputs = [given.get(name) for name in ("corpus", "test", "systems", "train")]
    inputs += [ensemble_files(ensemble, given["work_dir"]), given["options"].label_map]
    check_outputs(outputs, inputs, overwrite=given["overwrite"], new_inside=True)


def _is_scores(path: Path) -> bool:
    return {"members", "errors_by_label"} <= json.loads(path.read_bytes()).keys()


def _is_comparison(path: Path) -> bool:
    return bool(json.loads(path.read_bytes())["format"] == "comparison")


def _write_json(path: Path, contents: object) -> None:
    write_whole(path, json.dumps(contents, indent=2).encode())
    print(f"Wrote {path}")


@with_flags(
    ensemble=_ENSEMBLE,
    test=Flag("TEST", _OR_TRAINING),
    systems=_SYSTEMS,
    output=output_flag("The HTML file to write.", Path("report.html")),
    **shared("work_dir", "overwrite", "code"),
    **READING,
)
def report(**given: Any) -> None:
    """Write an HTML page of scores, errors and weights."""
    api.report(on_read=print_corpus, **given)
    print(f"Wrote {given['output']}")


@with_flags(
    pipeline=PIPELINE,
    text=Flag(
        "TEXT",
        "Text, a table or JSONL: a file, a folder, or - for standard input.",
        ...,
    ),
    output=output_flag("The file to write: JSONL, or .json for Label Studio."),
    count=Flag("-n --count N", "How many sentences to choose.", 100),
    exclude=Flag(
        "--exclude PATH",
        "A labelled corpus, whose sentences are passed over.",
        (),
        repeats=True,
    ),
    split=Flag("--split UNIT", f"{SPLIT_HELP} Default: paragraph."),
    encoding=Flag("--encoding NAME", "The encoding of the text.", "utf-8"),
    **shared("text_column", "id_column", "tool", "overwrite", "code"),
)
def suggest(**given: Any) -> None:
    """Choose the sentences most worth labelling."""
    with counter("Reading", "sentences") as show:
        result = api.suggest(progress=show, **given)
    chosen = len(result.records)
    print(
        f"Chose {chosen:,} of {result.sentences:,} sentences. "
        f"The members disagree on {result.disputed:,} of them."
    )
    if given["exclude"]:
        print(f"Passed over {result.excluded:,} that are labelled already.")
    if chosen < min(given["count"], result.sentences - result.excluded):
        print("The others were near-duplicates, or had no words.")
    print(f"Wrote {given['output']}")


@with_flags(
    ensemble=_ENSEMBLE,
    corpus=Flag("CORPUS", _OR_TRAINING),
    systems=_SYSTEMS,
    output=output_flag("The JSONL file to write."),
    count=Flag("-n --count N", "Write only this many sentences."),
    **shared("tool", "work_dir", "overwrite", "code"),
    **READING,
)
def audit(**given: Any) -> None:
    """Find the labels that are most likely to be wrong."""
    result = api.audit(on_read=print_corpus, **given)
    print(
        f"The ensemble differs from the gold in {result.differing:,} of "
        f"{result.sentences:,} sentences. Likely gold mistakes: {result.likely:,}."
    )
    print(f"Wrote {given['output']}. Sentences to review: {len(result.records):,}")
    if result.records:
        print("Once they are reviewed, `correct` applies them to a copy of the corpus.")


@with_flags(
    corpus=Flag("CORPUS", "The corpus that was audited.", ...),
    reviewed=Flag("REVIEWED", "The records of `audit`, corrected.", ...),
    output=output_flag(
        "The copy. With the corpus's own suffix, only its labels differ."
    ),
    **shared("overwrite"),
    **READING,
)
def correct(**given: Any) -> None:
    """Apply a reviewed audit to a copy of the corpus."""
    result = api.correct(on_read=print_corpus, **given)
    print(
        f"Changed {result.changed:,} of {result.reviewed:,} reviewed sentences. "
        f"Entities added: {result.added:,}. Removed: {result.removed:,}."
    )
    print(f"Wrote {given['output']}")


@with_flags(
    corpus=Flag(
        "INPUT",
        "An export that names its annotators, or a file or folder for each.",
        ...,
        repeats=True,
    ),
    output=output_flag(f"The merged labels. {FORMATS_HELP}"),
    review=Flag("--review PATH", "Also write the most disputed texts here."),
    count=Flag("-n --count N", "How many texts --review gets.", 100),
    keep_empty=Flag(
        "--keep-empty",
        "In a doccano export, take every text with no labels for an answer.",
        False,
    ),
    **shared("tool", "overwrite"),
    **READING,
)
def adjudicate(review: Path | None, **given: Any) -> None:
    """Merge several people's labels of the same texts."""
    if given["tool"] is not None and review is None:
        raise EnsembleError("--for sets the format of --review, so give that too.")
    result = api.adjudicate(review=review, on_read=_print_repairs, **given)
    print_adjudication(result)
    print(f"Wrote {given['output']}")
    if review is not None:
        print(f"Wrote {review}. Texts to review: {len(result.disputed):,}")


def _print_repairs(corpus: Corpus) -> None:
    for repair in corpus.repairs:
        print(repair)
