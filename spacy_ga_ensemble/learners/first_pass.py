"""Features from a quick first tagging of the whole document.

After Krishnan & Manning (2006): a name that is clear in one sentence settles its
other mentions. The template lives among the learners because it fits one.
"""

from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.feature_set import FeatureSet, FittedSource
from spacy_ga_ensemble.features.hashing import mix, number_keys
from spacy_ga_ensemble.features.recipe import TEMPLATES, FeatureRecipe, TemplateSpec
from spacy_ga_ensemble.features.source import Column, Source
from spacy_ga_ensemble.features.templates.context import CONTEXT
from spacy_ga_ensemble.features.templates.spelling import FOLDED, SPELLING, spelling_of
from spacy_ga_ensemble.learners.learner import TrainingTable, fit_tagger
from spacy_ga_ensemble.learners.perceptron import Perceptron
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
        table = TrainingTable.of(features, [data], [features.fields(Batch(data.text))])
        return MemberModel(features, fit_tagger(_LEARNER, table, seed=0)).to_state()

    def load(self, state: State) -> MemberModel:
        return MemberModel.from_state(state)

    def values(self, batch: Batch, fitted: MemberModel) -> Keys:
        spans = fitted.predict(batch)
        if spans.scores is None:
            return np.zeros((len(_FIELDS), len(batch.text)), dtype=np.int64)
        return _other_mentions(
            spelling_of(batch)[FOLDED],
            batch.text.document_bounds,
            spans.rows,
            spans.scores,
            len(spans.labels),
        )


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


@compiled
def _other_mentions(
    folded: Keys, document_bounds: Ints, rows: Ints, scores: Floats, label_count: int
) -> Keys:
    fields = np.zeros((len(_FIELDS), len(folded)), dtype=np.int64)
    cuts = np.searchsorted(rows[:, 0], document_bounds)
    for document in range(len(document_bounds) - 1):
        start, end = document_bounds[document], document_bounds[document + 1]
        first, last = cuts[document], cuts[document + 1]
        labels = np.zeros(end - start, dtype=np.int32)
        weights = np.zeros(end - start, dtype=np.float32)
        phrases = np.ones(last - first, dtype=np.int64)
        totals = np.zeros(label_count, dtype=np.int32)
        for span in range(first, last):
            totals[rows[span, 2]] += 1
            for token in range(rows[span, 0], rows[span, 1]):
                labels[token - start], weights[token - start] = (
                    rows[span, 2],
                    scores[span],
                )
                phrases[span - first] = mix(phrases[span - first], folded[token])
        fields[_COMMONEST, start:end] = 1 + totals.argmax()
        fields[_WORD, start:end] = _verdicts(
            folded[start:end], labels, weights, label_count
        )
        verdicts = _verdicts(
            phrases, rows[first:last, 2].copy(), scores[first:last], label_count
        )
        for span in range(first, last):
            fields[_PHRASE, rows[span, 0] : rows[span, 1]] = verdicts[span - first]
    return fields


@compiled
def _verdicts(keys: Keys, labels: Ints, weights: Floats, label_count: int) -> Keys:
    """For each mention: the label that the others with its key favour, and how much."""
    ids, firsts = number_keys(keys)
    votes = np.zeros((len(firsts), label_count))
    for mention in range(len(keys)):
        votes[ids[mention], labels[mention]] += weights[mention]
    verdicts = np.ones(len(keys), dtype=np.int64)
    for mention in range(len(keys)):
        best, top, total = 0, 0.0, 0.0
        for label in range(label_count):
            others = votes[ids[mention], label]
            if label == labels[mention]:
                others -= weights[mention]
            total += others
            if others > top:
                best, top = label, others
        if top > 0.01:
            # About one sure mention, or two; and whether the rest agree.
            strength = (top > 0.85) + (top > 1.7)
            verdicts[mention] = 2 + (best * 3 + strength) * 2 + (top > 0.8 * total)
    return verdicts
