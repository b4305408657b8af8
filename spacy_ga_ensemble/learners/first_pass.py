"""Features from a quick first tagging of the whole document.

After Krishnan & Manning (2006): a name that is clear in one sentence settles its
other mentions. The template lives among the learners because it fits one.
"""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Floats, Ints, Keys, filled
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.feature_set import FeatureSet, FittedSource
from spacy_ga_ensemble.features.hashing import mix, number_keys
from spacy_ga_ensemble.features.recipe import TEMPLATES, FeatureRecipe, TemplateSpec
from spacy_ga_ensemble.features.source import Column, Source
from spacy_ga_ensemble.features.templates.context import CONTEXT, document_words
from spacy_ga_ensemble.features.templates.spelling import FOLDED, SPELLING, spelling_of
from spacy_ga_ensemble.learners.learner import fit_tagger
from spacy_ga_ensemble.learners.perceptron import Perceptron
from spacy_ga_ensemble.learners.table import TrainingTable
from spacy_ga_ensemble.taggers.model import MemberModel

# None of these is fitted, so the first pass needs no held-out values of its own.
_FEATURES: list[TemplateSpec] = [
    "folded_words",
    {"name": "shapes", "window": [-1, 1]},
    {"name": "folded_affixes", "prefixes": [3], "suffixes": [2, 3]},
    "sentence_case",
    "capitalised_runs",
    "document_case",
    "document_opening",
]
_LEARNER = Perceptron(epochs=4, margin=15, miss_margin=30)
_FIELDS = ("word", "phrase", "commonest")
_WORD, _PHRASE, _COMMONEST = range(len(_FIELDS))


@dataclass(frozen=True)
class FirstPass(Source, name="first_pass"):
    """Leaves out the token's own first tag, which members would simply copy."""

    fields = _FIELDS
    held_out_blocks = 3

    def fit(self, data: LabelledText, resources: State) -> State:
        recipe = FeatureRecipe.from_specs(_FEATURES)
        features = FeatureSet(recipe, {s: FittedSource(s, {}) for s in recipe.sources})
        table = TrainingTable.of(
            features, [data], [Batch(data.text)], lambda _, __, b: features.fields(b)
        )
        return MemberModel(features, fit_tagger(_LEARNER, table, seed=0)).to_state()

    def load(self, state: State) -> MemberModel:
        return MemberModel.from_state(state)

    def values(self, batch: Batch, fitted: MemberModel) -> Keys:
        spans = fitted.predict(batch)
        if spans.scores is None:
            return np.zeros((len(_FIELDS), len(batch.text)), dtype=np.int64)
        return _other_mentions(batch, spans, spans.scores)


@TEMPLATES.register("first_pass")
def first_pass() -> list[Column]:
    """What a quick tagger made of the word and its phrase elsewhere in the document."""
    at, case = FirstPass().at, SPELLING.at("case")
    return [
        at("word") & case,
        at("word") & case & CONTEXT.at("setting"),
        at("phrase"),
        at("commonest") & case,
    ]


def _other_mentions(batch: Batch, spans: Spans, scores: Floats) -> Keys:
    fields = np.zeros((len(_FIELDS), len(batch.text)), dtype=np.int64)
    if not len(spans):
        fields[_WORD] = fields[_COMMONEST] = 1
        return fields
    label_count = len(spans.labels)
    # Each token's span, or -1.
    owners = filled(len(batch.text), -1)
    phrases = np.empty(len(spans), dtype=np.int64)
    totals = np.empty(label_count, dtype=np.int32)
    folded, bounds = spelling_of(batch)[FOLDED], batch.text.document_bounds
    _read_spans(folded, bounds, spans.rows, totals, owners, phrases, fields[_COMMONEST])

    def judge(ids: Ints, count: int, owners: Ints, verdicts: Keys) -> None:
        votes = np.zeros((count, label_count + 1))
        _judge(ids, owners, spans.rows, scores, votes, verdicts)

    judge(*document_words(batch), owners, fields[_WORD])
    ids, firsts = number_keys(phrases)
    verdicts = np.zeros(len(spans) + 1, dtype=np.int64)
    judge(ids, len(firsts), np.arange(len(spans), dtype=np.int32), verdicts)
    fields[_PHRASE] = verdicts[owners]
    return fields


@compiled
def _read_spans(
    folded: Keys,
    document_bounds: Ints,
    rows: Ints,
    totals: Ints,
    owners: Ints,
    phrases: Keys,
    commonest: Keys,
) -> None:
    """Write each token's span, each span's key, and each document's commonest label."""
    span = 0
    for document in range(len(document_bounds) - 1):
        start, end = document_bounds[document], document_bounds[document + 1]
        for label in range(len(totals)):
            totals[label] = 0
        while span < len(rows) and rows[span, 0] < end:
            totals[rows[span, 2]] += 1
            phrases[span] = document
            for token in range(rows[span, 0], rows[span, 1]):
                owners[token] = span
                phrases[span] = mix(phrases[span], folded[token])
            span += 1
        best = 0
        for label in range(len(totals)):
            best = label if totals[label] > totals[best] else best
        for token in range(start, end):
            commonest[token] = 1 + best


@compiled
def _judge(
    ids: Ints, owners: Ints, rows: Ints, scores: Floats, votes: Doubles, verdicts: Keys
) -> None:
    """For each mention: the label that the others with its id favour, and how much.

    The last column of `votes` marks the ids that have any.
    """
    for mention in range(len(ids)):
        if owners[mention] >= 0:
            votes[ids[mention], rows[owners[mention], 2]] += scores[owners[mention]]
            votes[ids[mention], -1] = 1
    for mention in range(len(ids)):
        span, best, top, total = owners[mention], 0, 0.0, 0.0
        for label in range(votes.shape[1] - 1 if votes[ids[mention], -1] else 0):
            others = votes[ids[mention], label]
            if span >= 0 and label == rows[span, 2]:
                others -= scores[span]
            total += others
            if others > top:
                best, top = label, others
        verdicts[mention] = 1
        if top > 0.01:
            # About one sure mention, or two; and whether the rest agree.
            strength = 2 if top > 1.7 else 1 if top > 0.85 else 0
            verdicts[mention] = 2 + (best * 3 + strength) * 2 + (top > 0.8 * total)
