"""Applying weights to other systems' output."""

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path

from spacy_ga_ensemble.api.systems import (
    Systems,
    check_not_an_input,
    check_systems,
    read_unlabelled,
)
from spacy_ga_ensemble.core.errors import InputError, warn
from spacy_ga_ensemble.core.files import PathArgument, write_whole
from spacy_ga_ensemble.core.nesting import ANY_OVERLAP, in_view
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.corpus import CorpusOptions
from spacy_ga_ensemble.evolution.settings import check_probability
from spacy_ga_ensemble.voting.electorate import Electorate
from spacy_ga_ensemble.voting.shared_labels import match_each_other
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.tally import majority_tally
from spacy_ga_ensemble.voting.weights import Weights
from spacy_ga_ensemble.voting.weights_file import is_weights_file, load_weights
from spacy_ga_ensemble.writing.docs import predicted_texts
from spacy_ga_ensemble.writing.formats import format_for


def vote(
    weights_file: PathArgument | None,
    text_file: PathArgument,
    systems: Systems,
    output: PathArgument,
    *,
    threshold: float | None = None,
    explain: PathArgument | None = None,
    options: CorpusOptions | None = None,
) -> Spans:
    """Write the text with the winning entities, and any explanations as JSON lines.

    weights_file: None gives a majority vote.
    output: its suffix chooses the format, and an unknown one gives columns.
    """
    options = options or CorpusOptions()
    check_probability("threshold", threshold)
    inputs = text_file, *systems.values(), *filter(None, [weights_file])
    check_not_an_input(output, *inputs)
    if explain is not None:
        check_not_an_input(explain, *inputs)
        if Path(explain).resolve() == Path(output).resolve():
            raise InputError("the tags and the explanations need a file each.", output)
    check_systems(systems)
    if isinstance(text_file, str | PathLike) and is_weights_file(Path(text_file)):
        raise InputError(
            "these are weights, where the text was expected. Give the weights first, "
            "then the text that the systems tagged, and then their output.",
            text_file,
        )
    weights = None if weights_file is None else _weights_for(systems, weights_file)
    names = weights.electorate.names if weights else systems

    voting = {name: systems[name] for name in names}
    docs, table = read_unlabelled(text_file, voting, options)
    spans, text = table.spans, table.corpus.text
    weights = (weights or _majority(table, options)).with_threshold(threshold)
    for name in names:
        if labels := weights.uncounted(name, spans[name].labels):
            warn(f"Ignored {', '.join(labels)} from {name}: no weights for those.")
    entities = weights.vote(spans, text)
    if weights.electorate.overlaps and options.spans_key is None:
        warn(
            "These weights are for nested entities. Without --spans-key, only the "
            "outermost are read and written."
        )
        entities = entities.take(in_view(entities))
    if explain is not None:
        words = text.words.to_list()
        records = (
            {"text": " ".join(words[each.start : each.end]), **asdict(each)}
            for each in weights.explain(spans, text)
        )
        lines = "".join(f"{json.dumps(record)}\n" for record in records)
        write_whole(Path(explain), lines.encode())
    written = format_for(Path(output), otherwise=".conll")
    written.write(Path(output), predicted_texts(docs, entities, options.spans_key))
    return entities


def _weights_for(systems: Systems, file: PathArgument) -> Weights:
    weights = load_weights(Path(file))
    names = weights.electorate.names
    if missing := [name for name in names if name not in systems]:
        raise InputError(
            f"these weights need the output of {', '.join(missing)}. "
            f"Given: {', '.join(sorted(systems))}.",
            file,
        )
    if extra := sorted(set(systems) - set(names)):
        warn(f"The weights give no vote to {', '.join(extra)}.")
    return weights


def _majority(table: VoteTable, options: CorpusOptions) -> Weights:
    members = match_each_other(table, {}, "keep")
    labels = {label for member in members for label in member.labels}
    overlaps = ANY_OVERLAP if options.spans_key else frozenset()
    electorate = Electorate("span", tuple(labels), members, overlaps=overlaps)
    return Weights(majority_tally(electorate))
