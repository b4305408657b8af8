"""The options that every command with a corpus shares, and the corpus's summary."""

import inspect
from collections import Counter
from dataclasses import fields
from typing import Annotated, Any

import typer

from spacy_ga_ensemble.cli.app import Command
from spacy_ga_ensemble.cli.option_groups import option_group
from spacy_ga_ensemble.cli.tables import counted, print_table
from spacy_ga_ensemble.core.errors import printable
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus import Corpus, CorpusOptions
from spacy_ga_ensemble.corpus.example import example_sentence

_READINGS_SHOWN = 5
_COLUMN = "by number from 1 or by name, where the guess is wrong."
# For each field of CorpusOptions: its type on the command line, and its help.
_OPTIONS: dict[str, tuple[Any, str]] = {
    "lang": (
        str | None,
        "Language code, xx by default. A trained pipeline keeps its own.",
    ),
    "encoding": (str, "The encoding of text files."),
    "format": (
        str | None,
        "arrow, brat, conll, conllu, csv, excel, inline, iob, json, parquet, pubtator, "
        "python, spacy, ssf or webanno. Default: by content.",
    ),
    "label_map": (
        str | None,
        "New labels by old, where O drops one: a JSON object, a JSON file, "
        "or the name ekbal-saha.",
    ),
    "strict": (bool, "Stop with an error in place of repairing the input."),
    "allow_implausible": (bool, "Only warn of a result that looks like a misreading."),
    "word_column": (str | None, f"The column of words, {_COLUMN}"),
    "tag_column": (str | None, "The column of entity tags."),
    "pos_column": (str | None, "The column of part-of-speech tags."),
    "chunk_column": (str | None, "The column of chunk tags."),
    "sentence_column": (str | None, "The column of sentence ids."),
    "sentences_per_doc": (int, "Sentences in a Doc, where a file marks no documents."),
    "spans_key": (
        str | None,
        "Keep entities that nest or overlap, in the span group of this name.",
    ),
}


def with_corpus_options(function: Command) -> Command:
    """Offer the shared options in place of the parameter `corpus: CorpusOptions`."""
    shared = [_parameter(field.name, field.default) for field in fields(CorpusOptions)]
    return option_group("corpus", shared, CorpusOptions)(function)


def _parameter(name: str, default: object) -> inspect.Parameter:
    kind, description = _OPTIONS[name]
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        help=description,
        metavar={"lang": "CODE", "label_map": "MAP"}.get(name),
        rich_help_panel="Reading a corpus",
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[kind, option],
    )


def print_corpus(corpus: Corpus) -> None:
    """Print what was read, and everything that reading changed."""
    counts = corpus.counts
    sizes = {
        "document": counts.documents,
        "sentence": counts.sentences,
        "token": counts.tokens,
        "unknown token": counts.unknown_tokens,
    }
    listed = ", ".join(counted(size, name) for name, size in sizes.items() if size)
    entities = counted(sum(counts.entities.values()), "entity", "entities")
    print(f"{corpus.path}: {listed}, {entities}")
    readings = Counter(corpus.readings.values())
    for reading, files in readings.most_common(_READINGS_SHOWN):
        print(f"Read {f'{files:,} files ' * (files > 1)}as {printable(reading)}")
    if len(readings) > _READINGS_SHOWN:
        print(f"Read other files in {len(readings) - _READINGS_SHOWN:,} more ways")
    if example := example_sentence(corpus):
        print(f"Example: {printable(example)}")
    if counts.entities:
        rows = [(label, f"{count:,}") for label, count in counts.entities.items()]
        print_table(("Label", "Entities"), rows)
    for (old, new), count in sorted(corpus.relabelled.items()):
        change = "dropped" if new == OUTSIDE else f"renamed {new}"
        print(f"Label map: {count:,} x {old} {change}")
    print("Repairs:" if corpus.repairs else "Repairs: none")
    for repair in corpus.repairs:
        print(repair)
