"""The commands that train members or learn a vote's weights."""

import json
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import typer

import spacy_ga_ensemble as api
from spacy_ga_ensemble.cli.app import progress_bars
from spacy_ga_ensemble.cli.options import (
    CORPUS_HELP,
    READING,
    by_name,
    is_path,
    output_flag,
    paths_and_systems,
    shared,
    systems_of,
    with_flags,
)
from spacy_ga_ensemble.cli.summaries import print_corpus, print_label_map, print_search
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.training.plan import FLAGS, Flag, TrainPlan

_MEMBER_MAPS = replace(
    FLAGS["label_maps"], parse=partial(by_name, form="NAME=MAP, such as sm=map.json")
)


def _templates(texts: list[str]) -> list[Any]:
    specs = []
    for text in texts:
        try:
            specs.append(json.loads(text) if text.lstrip().startswith("{") else text)
        except ValueError as error:
            problem = f"--feature {text} is not valid JSON: {error}."
            raise EnsembleError(problem) from None
    return specs


_FEATURES = replace(FLAGS["features"], parse=_templates)


@with_flags(
    source=Flag("TRAIN", CORPUS_HELP),
    output=output_flag("The folder for the pipeline. Required.", None),
    **FLAGS | {"label_maps": _MEMBER_MAPS, "features": _FEATURES},
    print_config=Flag(
        "--print-config", "Print the config that these options make, and train nothing."
    ),
    **shared("code"),
    **READING,
)
def train(
    source: Path | None, output: Path | None, print_config: bool, **given: Any
) -> None:
    """Train an ensemble, and save it as a spaCy pipeline."""
    if print_config:
        from spacy_ga_ensemble.training.config import config_text

        print(config_text(TrainPlan(source or (), output or "", **given)), end="")
        return
    if source is None or output is None:
        missing = "argument 'TRAIN'" if source is None else "option '--output'"
        print(f"Error: Missing {missing}. Try --help.", file=sys.stderr)
        raise typer.Exit(2)
    with progress_bars() as progress:
        result = api.train(
            source,
            output,
            progress=progress,
            on_read=print_corpus,
            on_mapped=partial(print_label_map, has_gold=not given["no_gold"]),
            **given,
        )
    if result.search is not None:
        print_search(result.search)
        if "ner_rules" in result.nlp.pipe_factories.values():
            print("These scores are before --always and --never. `evaluate` has both.")
    print(f"Wrote {output}")


@with_flags(
    corpus=Flag("TRAIN", CORPUS_HELP, ...),
    output=output_flag("The config file to write."),
    method=Flag(
        "--method NAME", "ga (Ekbal & Saha) or subsets (Szarvas et al.).", "ga"
    ),
    member=Flag(
        "--member NAME", "Search only this member's features. Default: those of all."
    ),
    population=Flag("--population N", "For ga: subsets in a generation.", 12),
    generations=Flag("--generations N", "For ga: rounds of the search.", 6),
    fixed_rates=Flag("--fixed-rates", "For ga: crossover 0.9 and mutation 0.2.", False),
    jobs=FLAGS["jobs"],
    work_dir=FLAGS["work_dir"],
    **shared("preset", "config", "scheduler", "seed", "overwrite", "code"),
    **READING,
)
def select_features(**given: Any) -> None:
    """Choose features, and write a config for train."""
    with progress_bars() as progress:
        result = api.select_features(progress=progress, on_read=print_corpus, **given)
    total = len(result.everything.features)
    print(
        f"Tried {result.tried:,} sets of templates with the learner of {result.member}."
    )
    print(f"All {total} templates: cross-validated F1 {100 * result.everything.f1:.2f}")
    for chosen in result.chosen:
        print(f"Chose {len(chosen.features)}: cross-validated F1 {100 * chosen.f1:.2f}")
        for spec in chosen.features:
            print(f"  {json.dumps(spec, ensure_ascii=False)}")
    print("The same folds chose these, so expect a smaller gain on new text.")
    print(f"Wrote {given['output']}")


def _numbers(pairs: list[str]) -> dict[str, float]:
    numbers = {}
    for name, value in by_name(pairs, "NAME=VALUE, such as runs=4").items():
        try:
            numbers[name] = int(value) if value.isdecimal() else float(value)
        except ValueError:
            raise EnsembleError(f"{name} must be a number, not {value!r}.") from None
    return numbers


# With the defaults of `combine`. Those of `evolve` are the pipeline's own values.
_SEARCH = {
    "strategy": Flag(
        "--strategy NAME",
        "How to find the weights: ga, no-gold, ekbal-saha, nsga2, logistic, svm, "
        "majority, f1 or class-f1.",
        "ga",
    ),
    "parameters": Flag(
        "--parameter NAME=VALUE",
        "A setting of the strategy, such as generations=100.",
        repeats=True,
        parse=_numbers,
    ),
    "rule": Flag(
        "--rule NAME", "Vote on each whole entity (span), or each tag (token).", "span"
    ),
    "beta": Flag(
        "--beta NUMBER", "Maximise F-beta: 2 favours recall, and 0.5 precision.", 1.0
    ),
    "min_votes": Flag("--min-votes N", "How many members must agree, at least."),
    **shared("threshold"),
    "fallback": Flag(
        "--fallback/--no-fallback",
        "Keep a baseline or a member that proves better than the strategy.",
        True,
    ),
    "prune": Flag("--prune/--no-prune", "Drop the members that add nothing.", False),
    "seed": Flag("--seed N", "The same seed gives the same weights.", 0),
}


@with_flags(
    pipeline=Flag("DIR", "A folder that `train` wrote.", ..., parse=Path),
    **{name: replace(flag, default=None) for name, flag in _SEARCH.items()},
    **shared("jobs", "scheduler", "work_dir"),
)
def evolve(pipeline: Path, **given: Any) -> None:
    """Learn a pipeline's weights again, with other settings.

    No member is trained again. Other settings stay as they were in training.
    """
    with progress_bars() as progress:
        result = api.evolve(pipeline, progress=partial(progress, "Evolving"), **given)
    print_search(result)
    print(f"Wrote the weights in {pipeline}")


def _more_text(arguments: list[str]) -> tuple[Path, dict[str, str]]:
    text_first = sorted(arguments, key=lambda each: not is_path(each))
    paths, systems = paths_and_systems(text_first)
    if len(paths) != 1:
        raise EnsembleError(
            "Give --unlabelled once for the text, and once for each system's output on "
            "it: --unlabelled more.txt --unlabelled crf=crf.more.conll"
        )
    return paths[0], systems


@with_flags(
    gold=Flag("GOLD", "A labelled file or folder. With --no-gold, any text.", ...),
    systems=Flag(
        "NAME=PREDICTIONS",
        "Each system's name and its output file.",
        ...,
        repeats=True,
        parse=systems_of,
    ),
    output=output_flag("The JSON file for the weights."),
    no_gold=Flag("--no-gold", "Estimate weights from how the systems agree.", False),
    unlabelled=Flag(
        "--unlabelled TEXT|NAME=PREDICTIONS",
        "More text, with no gold, and each system's output on that.",
        repeats=True,
        parse=_more_text,
    ),
    **_SEARCH,
    label_maps=_MEMBER_MAPS,
    map_labels=Flag("--map-labels", "Work out each system's label map.", False),
    other_labels=Flag(
        "--other-labels NAME",
        "Labels that the gold lacks: drop (the default), keep or auto. With "
        "--no-gold, those of one system alone: keep (the default) or drop.",
    ),
    work_dir=Flag(
        "--work-dir PATH",
        "For the vote table that `report` reads. Default: OUTPUT.work.",
    ),
    **shared("jobs", "overwrite"),
    **READING,
)
def combine(**given: Any) -> None:
    """Learn weights for other systems, with gold or without."""
    with progress_bars() as progress:
        result = api.combine(
            progress=partial(progress, "Evolving"),
            on_read=print_corpus,
            on_mapped=partial(print_label_map, has_gold=not given["no_gold"]),
            **given,
        )
    print_search(result)
    print(f"Wrote {given['output']}")


@with_flags(
    pipeline=Flag("DIR", "A pipeline to tag with. Default: train any preset."),
    **shared("code"),
)
def warm_up(pipeline: str | None) -> None:
    """Compile ahead of time, as when building an image."""
    from spacy_ga_ensemble.training.warm_up import warm_up

    print(f"The machine code is in {' and '.join(map(str, warm_up(pipeline)))}")
