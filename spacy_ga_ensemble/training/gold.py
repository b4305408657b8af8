"""From a user's corpus to Docs, and from those to the arrays that training takes."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import (
    MAX_LABELS,
    EnsembleError,
    InputError,
    corpus_option,
    option,
    warn,
)
from spacy_ga_ensemble.core.text import LabelledText, Text
from spacy_ga_ensemble.corpus.corpus import Corpus
from spacy_ga_ensemble.corpus.doc_batch import DocBatch
from spacy_ga_ensemble.corpus.input_file import InputFile
from spacy_ga_ensemble.corpus.json_values import whole_characters
from spacy_ga_ensemble.corpus.raw_text import GIVEN, TextReader, docs_in
from spacy_ga_ensemble.corpus.reading import CorpusOptions
from spacy_ga_ensemble.corpus.records import check_text
from spacy_ga_ensemble.corpus.rough_text import marks_in_gold
from spacy_ga_ensemble.corpus.tokenizing import tokenize
from spacy_ga_ensemble.pipeline.annotations import (
    annotated_text,
    entities_of,
    labelled_text,
)
from spacy_ga_ensemble.pipeline.batch_pipe import splitter_in
from spacy_ga_ensemble.pipeline.dense import dense_inputs
from spacy_ga_ensemble.pipeline.inputs import CorpusArgument, check_texts, docs_of
from spacy_ga_ensemble.pipeline.member import Member
from spacy_ga_ensemble.pipeline.token_map import without_entities
from spacy_ga_ensemble.taggers.learner import inputs_of
from spacy_ga_ensemble.training.data import TrainingData, lower_cased, retokenized
from spacy_ga_ensemble.training.name_swaps import swapped_copies

# A tag in a cell or a string of its own, or a list of spans or of tag numbers.
_SIGN_OF_LABELS = re.compile(
    r"""[\s,;"'/|](O|[BI]-\w+)["']?\s*($|[\t,;])|[:,;"]\s*\[\s*([\[{]|\d+\s*,)"""
)
_HINT = f"If the text has no labels, add {option('no_gold', True)}."
# With no gold, more would hardly move the estimates, and a member may be slow.
_MOST_RAW_TOKENS = 200_000


class Gold:
    """Reference Docs, split into sentences as the pipeline would split them.

    From here on their entities are `labelled.entities`, wherever the Docs kept them.
    """

    def __init__(
        self,
        nlp: Language,
        docs: Sequence[Doc],
        members: Sequence[Member],
        spans_key: str | None = None,
        *,
        skip_marks: bool = False,  # if the pipeline does
    ) -> None:
        self.docs, self.spans_key = docs, spans_key
        splitter = splitter_in(nlp)
        kept = splitter.kept_marks if splitter and skip_marks else None
        self.batch = DocBatch(docs, bool(splitter and splitter.split_lines), kept)
        needy = [member for member in members if member.features.annotations]
        names = {name for member in needy for name in member.features.annotations}
        needed_by = ", ".join(repr(member.name) for member in needy[:3])
        text = annotated_text(docs, self.batch, names, needed_by)
        self.labelled = labelled_text(docs, self.batch, text, spans_key)


def keep_marks_of(nlp: Language, gold: Gold) -> None:
    """Have the pipeline, and its saved config, keep the marks that entities need."""
    splitter = splitter_in(nlp)
    if splitter is not None and splitter.kept_marks is not None:
        texts = ((doc.text, entities_of(doc, gold.spans_key)) for doc in gold.docs)
        splitter.kept_marks |= marks_in_gold(texts)
        name = next(name for name, each in nlp.components if each is splitter)
        nlp.get_pipe_config(name)["kept_marks"] = sorted(splitter.kept_marks)


def gold_docs(
    gold: CorpusArgument,
    options: CorpusOptions,
    nlp: Language,
    on_read: Callable[[Corpus], None] | None,
) -> list[Doc]:
    """As `docs_of`, but text with no labels gets an error that names the option."""
    try:
        docs = docs_of(gold, options, nlp, on_read)
    except InputError as error:
        if not _has_no_labels(error, gold, options.encoding):
            raise
        raise InputError(f"{error.problem} {_HINT}", error.path, error.line) from None
    if not any(entities_of(doc, options.spans_key) for doc in docs):
        raise EnsembleError(f"The gold data has no entities to learn from. {_HINT}")
    return docs


def _has_no_labels(error: InputError, gold: CorpusArgument, encoding: str) -> bool:
    path = Path(error.path)
    if not (isinstance(gold, str | PathLike) and path.is_relative_to(gold)):
        return False
    if path.is_dir():
        return any(path.iterdir())
    try:
        head = InputFile(path, encoding).first_lines
    except (InputError, OSError):
        return False
    return bool(head) and not any(_SIGN_OF_LABELS.search(line) for _, line in head)


def raw_docs(nlp: Language, text: CorpusArgument, options: CorpusOptions) -> list[Doc]:
    """As much of the text as the estimate needs. Any labels are passed over."""
    if isinstance(text, str | PathLike):
        texts = TextReader(options, nlp.tokenizer).read(text)
        docs = docs_in(texts, nlp.tokenizer)
    else:
        check_texts(text)
        source, given = InputFile(GIVEN), []
        for number, each in enumerate(text, 1):
            if isinstance(each, str):
                each = whole_characters(each, source, number)
            given.append(_doc_of(nlp, each, number))
        source.repairs.warn()
        docs = iter(docs_of(given, options, nlp))
    first = first_docs(without_entities(doc, nlp.vocab) for doc in docs if len(doc))
    if not first:
        raise EnsembleError("There is no text to read.")
    return first


def _doc_of(nlp: Language, text: str | Doc, number: int) -> Doc:
    if not isinstance(text, str):
        return text
    check_text(text, GIVEN, number)
    return tokenize(nlp.tokenizer, text)


def first_docs(
    docs: Iterable[Doc], most: int = _MOST_RAW_TOKENS, use: str = "shape the weights"
) -> list[Doc]:
    """Those that reach `most` tokens, with a warning that only they have this `use`."""
    kept, tokens = [], 0
    for doc in docs:
        if tokens >= most:
            warn(f"Only the first {most:,} tokens {use}.")
            break
        kept.append(doc)
        tokens += len(doc)
    return kept


def training_data(
    nlp: Language,
    labelled: LabelledText,
    members: Sequence[Member],
    folds: Ints | None = None,
) -> TrainingData:
    """The gold text, with the variants that any of the members asks for."""
    check_labels(labelled)

    def split(word: str) -> list[str]:
        return [t.text for t in tokenize(nlp.tokenizer, word) if not t.text.isspace()]

    makers = {
        "tokenizer": lambda: retokenized(labelled, split),
        "lowercase": lambda: lower_cased(labelled),
    }
    wanted = {kind for member in members for kind in member.augment}
    variants = {kind: makers[kind]() for kind in sorted(wanted & makers.keys())}
    if "names" in wanted:
        copies = swapped_copies(labelled, folds)
        variants |= {f"names:{number}": each for number, each in enumerate(copies)}
    return TrainingData(labelled, {k: v for k, v in variants.items() if v})


def check_labels(labelled: LabelledText) -> None:
    labels = labelled.entities.labels
    if not labels:
        raise EnsembleError(
            "The training corpus has no entities, so there is nothing to learn. "
            f"Check its tags, and any {corpus_option('label_map')} or "
            f"{corpus_option('tag_column')}."
        )
    if len(labels) > MAX_LABELS:
        raise EnsembleError(
            f"The training corpus has {len(labels):,} labels; the limit is "
            f"{MAX_LABELS:,}. Is the right column read as the tags?"
        )


def with_inputs(
    nlp: Language, data: TrainingData, members: Sequence[Member], *others: Text
) -> tuple[TrainingData, list[Batch]]:
    """The data with the members' dense inputs, and the other texts as such batches."""
    inputs = sorted({each for member in members for each in inputs_of(member.learner)})
    texts = [
        (text, np.ones(text.sentence_count, bool)) for text in (data.main.text, *others)
    ]
    for variant in data.variants.values():
        starts = variant.text.sentence_bounds[:-1]
        texts.append((variant.text, np.logical_or.reduceat(~variant.unknown, starts)))
    dense = dense_inputs(nlp, inputs, texts, training=True)
    main, *rest = (
        Batch(text, own) for (text, _), own in zip(texts, dense, strict=True)
    )
    given = dict(zip(data.parts, [main, *rest[len(others) :]], strict=True))
    return replace(data, given=given), rest[: len(others)]
