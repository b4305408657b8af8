"""Other systems' output on one text, as members of a vote."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np
from spacy.tokens import Doc

from spacy_ga_ensemble.api.inputs import CorpusArgument, docs_of
from spacy_ga_ensemble.core.errors import (
    EnsembleError,
    EnsembleWarning,
    InputError,
    check_member_names,
    warn,
)
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.core.folds import assign_folds
from spacy_ga_ensemble.core.limits import MAX_MEMBERS
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.corpus import Corpus, CorpusOptions
from spacy_ga_ensemble.corpus.language import blank_pipeline
from spacy_ga_ensemble.corpus.predictions import read_predictions, read_text
from spacy_ga_ensemble.corpus.prose import read_prose
from spacy_ga_ensemble.documents.annotations import labelled_text
from spacy_ga_ensemble.documents.doc_batch import DocBatch
from spacy_ga_ensemble.documents.entities import entities_of
from spacy_ga_ensemble.voting.table import MemberVotes, VoteTable
from spacy_ga_ensemble.writing.formats.csv import lists_entities

Systems = Mapping[str, CorpusArgument]

# A system may well know a label that it never gave, if the text has so few of it.
_TOO_RARE_TO_TELL = 5
_FOLDS = 3
_MOST_COLUMNS = 5


def check_systems(systems: Systems) -> None:
    if not isinstance(systems, Mapping):
        raise EnsembleError('Give the systems by name, as in {"crf": "crf.conll"}.')
    if not 1 <= len(systems) <= MAX_MEMBERS:
        raise EnsembleError(
            f"A vote takes from 1 to {MAX_MEMBERS:,} systems, not {len(systems):,}."
        )
    check_member_names(systems)


def check_voters_given(
    voters: Collection[str], systems: Systems, weights_file: PathArgument
) -> None:
    if missing := [name for name in voters if name not in systems]:
        raise InputError(
            f"these weights need the output of {', '.join(missing)}, as "
            "NAME=PREDICTIONS after the text. "
            f"Given: {', '.join(sorted(systems)) or 'none'}.",
            weights_file,
        )


def among(names: Collection[str], systems: Systems) -> Systems:
    """The systems of these names, with a warning of any others."""
    if others := sorted(set(systems) - set(names)):
        warn(f"The weights give no vote to {', '.join(others)}.")
    return {name: systems[name] for name in names if name in systems}


def read_system(
    name: str, output: CorpusArgument, text: Sequence[Doc], options: CorpusOptions
) -> Spans:
    """A system's entities, from its file or from Docs with the text's tokens."""
    if isinstance(output, str | PathLike):
        if not isinstance(text, Corpus):
            raise EnsembleError(
                f"To align the file of {name}, give the text as a path, or as "
                "`read_corpus` returns it."
            )
        if lists_entities(Path(output)):
            raise InputError(
                "this lists entities without their texts, so it cannot be aligned. "
                "Write the predictions as .jsonl, .conll or .spacy.",
                output,
            )
        return read_predictions(output, text, options)
    docs = list(output)
    if not docs or not all(isinstance(doc, Doc) for doc in docs):
        raise EnsembleError(f"The output of {name} must be a path, or spaCy Docs.")
    theirs, ours = (
        sum(not token.is_space for doc in each for token in doc)
        for each in (docs, text)
    )
    if theirs != ours:
        raise EnsembleError(f"{name} has {theirs} tokens, and the text has {ours}.")
    return DocBatch(docs).from_docs(entities_of(doc, options.spans_key) for doc in docs)


def read_table(
    docs: Sequence[Doc], systems: Systems, options: CorpusOptions
) -> VoteTable:
    """The systems' votes on labelled text."""
    spans = {name: read_system(name, systems[name], docs, options) for name in systems}
    return table_of(labelled_text(docs, DocBatch(docs), None, options.spans_key), spans)


def read_unlabelled(
    text: CorpusArgument, systems: Systems, options: CorpusOptions
) -> tuple[Sequence[Doc], VoteTable]:
    """The text that the systems tagged, and their votes. Its labels are passed over."""
    (first, output), *others = systems.items()
    docs, own = _fitting_text(text, first, output, options)
    spans = {name: read_system(name, each, docs, options) for name, each in others}
    words = DocBatch(docs).text
    unknown = LabelledText(words, Spans.from_triples([]), np.ones(len(words), bool))
    return docs, table_of(unknown, {first: own, **spans})


def _fitting_text(
    text: CorpusArgument, name: str, output: CorpusArgument, options: CorpusOptions
) -> tuple[Sequence[Doc], Spans]:
    """Lines of a few words may be columns or prose: it is what this system fits."""
    if not isinstance(text, str | PathLike):
        docs = docs_of(text, options, blank_pipeline(options.lang))
        return docs, read_system(name, output, docs, options)
    output = output if isinstance(output, str | PathLike) else list(output)
    try:
        with _warnings_if_it_succeeds():
            docs = read_text(text, options)
            return docs, read_system(name, output, docs, options)
    except EnsembleError as error:
        try:
            docs = read_prose(text, options)
        except InputError:
            raise error from None
        try:
            return docs, read_system(name, output, docs, options)
        except EnsembleError as other:
            raise (other if _is_running_text(docs) else error) from None


@contextmanager
def _warnings_if_it_succeeds() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", EnsembleWarning)
        yield
    for each in caught:
        warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)


def _is_running_text(docs: Sequence[Doc]) -> bool:
    lines = sum(doc.text.strip().count("\n") + 1 for doc in docs)
    return sum(map(len, docs)) > _MOST_COLUMNS * lines


def table_of(gold: LabelledText, systems: Mapping[str, Spans]) -> VoteTable:
    """A file does not say which labels its system knows, so its spans must."""
    counts = Counter[str]()
    for spans in [gold.entities] if len(gold.entities) else systems.values():
        own = np.bincount(spans.label_ids, minlength=len(spans.labels)).tolist()
        counts |= Counter(dict(zip(spans.labels, own, strict=True)))
    common = {k.casefold() for k, count in counts.items() if count >= _TOO_RARE_TO_TELL}
    rare = {label for label in counts if label.casefold() not in common}
    members = [
        MemberVotes(name, tuple(sorted({*spans.labels, *rare})), spans)
        for name, spans in sorted(systems.items())
    ]
    folds = min(_FOLDS, gold.text.sentence_count)
    if folds < 2:
        return VoteTable(gold, np.zeros(folds, dtype=np.int32), tuple(members))
    return VoteTable(gold, assign_folds(gold.text, folds), tuple(members))
