"""Labelled Docs as the arrays that training takes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.components.dense_source import dense_inputs
from spacy_ga_ensemble.components.member import Member
from spacy_ga_ensemble.components.sentencizer import SentenceSplitter
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.limits import MAX_LABELS
from spacy_ga_ensemble.core.text import LabelledText, Text
from spacy_ga_ensemble.documents.annotations import annotated_text, labelled_text
from spacy_ga_ensemble.documents.doc_batch import DocBatch
from spacy_ga_ensemble.learners.learner import inputs_of
from spacy_ga_ensemble.training.data import TrainingData
from spacy_ga_ensemble.training.variants import lower_cased, retokenized


class Gold:
    """Reference Docs, split into sentences as the pipeline would split them."""

    def __init__(
        self,
        nlp: Language,
        docs: Sequence[Doc],
        members: Sequence[Member],
        spans_key: str | None = None,
    ) -> None:
        self.docs, self.spans_key = docs, spans_key
        splitters = [c for _, c in nlp.components if isinstance(c, SentenceSplitter)]
        self.batch = DocBatch(docs, any(c.split_lines for c in splitters[:1]))
        needy = [member for member in members if member.features.annotations]
        names = {name for member in needy for name in member.features.annotations}
        needed_by = ", ".join(repr(member.name) for member in needy[:3])
        text = annotated_text(docs, self.batch, names, needed_by)
        self.labelled = labelled_text(docs, self.batch, text, spans_key)


def training_data(
    nlp: Language, labelled: LabelledText, members: Sequence[Member]
) -> TrainingData:
    """The gold text, with the variants that any of the members asks for."""
    check_labels(labelled)

    def split(word: str) -> list[str]:
        return [token.text for token in nlp.tokenizer(word) if not token.text.isspace()]

    makers = {
        "tokenizer": lambda: retokenized(labelled, split),
        "lowercase": lambda: lower_cased(labelled),
    }
    wanted = {kind for member in members for kind in member.augment}
    variants = {kind: makers[kind]() for kind in sorted(wanted)}
    return TrainingData(labelled, {k: v for k, v in variants.items() if v})


def check_labels(labelled: LabelledText) -> None:
    labels = labelled.entities.labels
    if not labels:
        raise EnsembleError(
            "The training corpus has no entities, so there is nothing to learn. "
            "Check its tags, and any --label-map or --tag-column."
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
