"""Other systems' output on one text, as members of a vote."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from spacy.tokens import Doc

from spacy_ga_ensemble.api.inputs import CorpusArgument
from spacy_ga_ensemble.core.errors import EnsembleError, InputError
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.core.folds import assign_folds
from spacy_ga_ensemble.core.limits import MAX_MEMBERS
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.corpus import Corpus, CorpusOptions
from spacy_ga_ensemble.corpus.predictions import read_predictions
from spacy_ga_ensemble.documents.doc_batch import DocBatch
from spacy_ga_ensemble.voting.table import MemberVotes, VoteTable

Systems = Mapping[str, CorpusArgument]

# A system may well know a label that it never gave, if the gold has so few of it.
_TOO_RARE_TO_TELL = 5
_FOLDS = 3


def check_systems(systems: Systems) -> None:
    if not 1 <= len(systems) <= MAX_MEMBERS:
        raise EnsembleError(
            f"A vote takes from 1 to {MAX_MEMBERS:,} systems, not {len(systems):,}."
        )


def check_not_an_input(output: PathArgument, *inputs: CorpusArgument) -> None:
    output = Path(output)
    if output.is_dir():
        raise InputError("this is a folder. Give the name of a file to write.", output)
    files = [Path(each) for each in inputs if isinstance(each, str | PathLike)]
    if output.exists() and any(f.exists() and f.samefile(output) for f in files):
        raise InputError("this is one of the inputs, so it is left as it is.", output)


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
    return DocBatch(docs).from_docs(doc.ents for doc in docs)


def table_of(gold: LabelledText, systems: Mapping[str, Spans]) -> VoteTable:
    """A file does not say which labels its system knows, so its spans must."""
    counts = np.bincount(gold.entities.label_ids, minlength=len(gold.entities.labels))
    labelled = zip(gold.entities.labels, counts.tolist(), strict=True)
    rare = {label for label, count in labelled if count < _TOO_RARE_TO_TELL}
    members = [
        MemberVotes(name, tuple(sorted({*spans.labels, *rare})), spans)
        for name, spans in sorted(systems.items())
    ]
    folds = min(_FOLDS, gold.text.sentence_count)
    if folds < 2:
        return VoteTable(gold, np.zeros(folds, dtype=np.int32), tuple(members))
    return VoteTable(gold, assign_folds(gold.text, folds), tuple(members))
