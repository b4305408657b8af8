"""How a command declares its arguments and options, and those that several share.

Each is a `Flag` under the name of the Python argument that it sets, so a command hands
on whatever it has no use for itself. A usage with no dash is positional.
"""

import functools
import os
from collections.abc import Callable
from dataclasses import replace
from inspect import Parameter, Signature
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

import typer
from spacy.util import import_file

from spacy_ga_ensemble.cli.app import Command
from spacy_ga_ensemble.core.errors import EnsembleError, InputError
from spacy_ga_ensemble.core.outputs import imported_code
from spacy_ga_ensemble.corpus.reading import CorpusOptions
from spacy_ga_ensemble.training.plan import FLAGS, Flag

FORMATS_HELP = "Its suffix chooses the format: .jsonl, .csv, .conll, .spacy or .html."
SPLIT_HELP = "What one text is in a text file: file, paragraph or line."
CORPUS_HELP = "A labelled file, or a folder."

PIPELINE = Flag("DIR", "A pipeline, by path or name.", ...)

# Those of `train`, and others that more than one command has.
_SHARED = FLAGS | {
    "code": Flag("-c --code PATH", "A Python file that registers your functions."),
    "jobs": Flag("--jobs N", "Processes; -1 for every core.", 1),
    "threshold": Flag(
        "--threshold NUMBER", "The least confidence of an entity, from 0 to 1."
    ),
    "work_dir": Flag(
        "--work-dir PATH", "The folder of the vote table. Default: DIR.work."
    ),
    "text_column": Flag(
        "--text-column NAME", 'The column or field of the text, if it is not "text".'
    ),
    "id_column": Flag(
        "--id-column NAME", 'The column or field of the id, if it is not "id".'
    ),
    "labels": Flag(
        "--labels NAMES",
        "The labels to hide, such as PER,LOC. Default: all.",
        repeats=True,
    ),
    "tool": Flag(
        "--for TOOL", "Write the import format of prodigy, doccano or label-studio."
    ),
}
_TYPES = {"": bool, "PATH": Path, "N": int, "NUMBER": float}
# For each field of `CorpusOptions`: its value on the command line, and its help.
_READING = {
    "lang": ("CODE", "Language code, xx by default. A trained pipeline keeps its own."),
    "encoding": ("NAME", "The encoding of text files."),
    "format": (
        "NAME",
        "arrow, brat, conll, conllu, csv, excel, inline, iob, json, parquet, pubtator, "
        "python, spacy, ssf or webanno. Default: by content.",
    ),
    "label_map": (
        "MAP",
        "New labels by old, where O drops one: a JSON object, a JSON file, "
        "or the name ekbal-saha.",
    ),
    "strict": ("", "Stop with an error in place of repairing the input."),
    "allow_implausible": ("", "Only warn of a result that looks like a misreading."),
    "word_column": (
        "NAME",
        "The column of words, by number from 1 or by name, where the guess is wrong.",
    ),
    "tag_column": ("NAME", "The column of entity tags."),
    "pos_column": ("NAME", "The column of part-of-speech tags."),
    "chunk_column": ("NAME", "The column of chunk tags."),
    "sentence_column": ("NAME", "The column of sentence ids."),
    "sentences_per_doc": ("N", "Sentences in a Doc, where a file marks no documents."),
    "spans_key": (
        "NAME",
        "Keep entities that nest or overlap, in the span group of this name.",
    ),
}
# A command with all of these gets them as one argument, `options`.
READING = {
    name: Flag(
        f"--{name.replace('_', '-')} {value}", text, getattr(CorpusOptions, name)
    )
    for name, (value, text) in _READING.items()
}


def shared(*names: str) -> dict[str, Flag]:
    return {name: _SHARED[name] for name in names}


def output_flag(description: str, default: Any = ...) -> Flag:
    return Flag("-o --output PATH", description, default)


def with_flags(**flags: Flag) -> Callable[[Command], Command]:
    """Offer these flags, which the command gets by name.

    The file of `code` is imported first, as by spaCy's commands.
    """
    reading = list(READING) if flags.keys() >= READING.keys() else []

    def offer(function: Command) -> Command:
        @functools.wraps(function)
        def run(**given: Any) -> None:
            for name, flag in flags.items():
                if given[name] is None:
                    given[name] = flag.default
                elif flag.parse:
                    given[name] = flag.parse(given[name])
            if file := given.pop("code", None):
                _import_code(file)
            if reading:
                given["options"] = CorpusOptions(**{n: given.pop(n) for n in reading})
            function(**given)

        parameters = [
            _parameter(name, flag, "Reading a corpus" if name in reading else None)
            for name, flag in flags.items()
        ]
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return offer


def _parameter(name: str, flag: Flag, heading: str | None) -> Parameter:
    """The flag as Typer takes it."""
    kind: Any
    if flag.usage.startswith("-"):
        names = flag.usage.split()
        value = "" if names[-1].startswith("-") else names.pop()
        kind = _TYPES.get(value, str)
        if flag.repeats:
            flag = replace(flag, help=f"{flag.help} Repeatable.", default=None)
        declared = typer.Option(
            *names, help=flag.help, metavar=value or None, rich_help_panel=heading
        )
    else:
        # A DIR may be the name of a package.
        kind = str if flag.usage == "DIR" or "=" in flag.usage else Path
        declared = typer.Argument(metavar=flag.usage, help=flag.help)
    return Parameter(
        name,
        Parameter.KEYWORD_ONLY,
        default=Parameter.empty if flag.default is ... else flag.default,
        annotation=Annotated[(list[kind] if flag.repeats else kind) | None, declared],
    )


def _import_code(path: Path) -> None:
    if path.suffix != ".py" or not path.is_file():
        raise InputError("--code takes a Python file, and this is not one.", path)
    imported_code.add(path.resolve())
    import_file("python_code", path)


def by_name(pairs: list[str], form: str) -> dict[str, str]:
    """Read arguments of the `form` NAME=VALUE."""
    values: dict[str, str] = {}
    for pair in pairs:
        name, _, value = (part.strip() for part in pair.partition("="))
        if not (name and value):
            raise EnsembleError(f"Expected {form}, and found {pair!r}.")
        if name in values:
            raise EnsembleError(f"The name {name!r} is given twice.")
        values[name] = value
    return values


def systems_of(pairs: list[str]) -> dict[str, str]:
    systems = by_name(pairs, "NAME=PREDICTIONS, such as crf=crf.conll")
    # Not every shell expands a `~` that follows an `=`.
    return {name: os.path.expanduser(path) for name, path in systems.items()}  # noqa: PTH111


def is_path(argument: str) -> bool:
    return "=" not in argument or Path(argument).exists()


def paths_and_systems(arguments: list[str]) -> tuple[list[Path], dict[str, str]]:
    """The paths that come before the first NAME=PREDICTIONS, and those."""
    paths = list(takewhile(is_path, arguments[:2]))
    return [Path(each) for each in paths], systems_of(arguments[len(paths) :])
