"""The span network against one written a span at a time, in float64."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.special import softmax

from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.features.feature_set import number_features
from spacy_ga_ensemble.taggers.span_classifier import (
    SpanNetwork,
    SpanTagger,
    span_scores,
)
from tests.unit.taggers.test_recurrent import differences

pytestmark = pytest.mark.slow

WIDTH, LONGEST, LABELS = 5, 3, ("A", "B", "C", "D")


def random_network(rng, dtype):
    shapes = [WIDTH, (3, WIDTH, WIDTH), (LONGEST, WIDTH), (WIDTH, 5), 5]
    return SpanNetwork(*(rng.normal(0, 0.5, shape).astype(dtype) for shape in shapes))


def all_spans(bounds):
    return [
        (start, end)
        for first, last in pairwise(bounds)
        for start in range(first, last)
        for end in range(start + 1, min(start + LONGEST, last) + 1)
    ]


def textbook_scores(network, sums, spans):
    units, (first, last, mean) = np.maximum(sums, 0).astype(float), network.parts
    hidden = [
        units[start] @ first
        + units[end - 1] @ last
        + units[start:end].mean(axis=0) @ mean
        + network.lengths[end - start - 1]
        for start, end in spans
    ]
    return np.maximum(hidden, 0) @ network.output + network.class_bias


def random_tagger(rng):
    index, _, _ = number_features([np.array([[1]])], (1, 1))
    embeddings = np.zeros((1, WIDTH), np.float16)
    return SpanTagger(LABELS, index, embeddings, {}, random_network(rng, np.float32))


@pytest.mark.parametrize("lengths", [[4, 1, 3], [510, 700, 2]])
def test_tagging_takes_the_likeliest_spans_that_do_not_overlap(lengths):
    rng = np.random.default_rng(0)
    tagger = random_tagger(rng)
    text = Text.from_documents([[["word"] * length for length in lengths]])
    sums = rng.normal(size=(len(text), WIDTH)).astype(np.float32)
    spans = all_spans(text.sentence_bounds)
    chances = softmax(textbook_scores(tagger.network, sums, spans), axis=1)[:, 1:]
    expected, taken = {}, set()
    for row in np.argsort(-chances.max(axis=1), kind="stable"):
        if chances[row].max() > 0.3 and taken.isdisjoint(range(*spans[row])):
            taken.update(range(*spans[row]))
            expected[*spans[row], LABELS[chances[row].argmax()]] = chances[row].max()
    found = tagger.decode(sums, 0, Batch(text))
    assert expected
    assert list(found) == sorted(expected)
    assert found.scores == pytest.approx([expected[each] for each in found], abs=1e-4)


def test_the_gradients_match_differences():
    rng = np.random.default_rng(0)
    network, embedded = random_network(rng, float), rng.normal(size=(8, WIDTH))
    spans = all_spans([0, 4, 5, 8])
    starts, ends = np.array(spans).T
    scores, backprop = span_scores(network, embedded, 1, starts, ends - starts)
    chosen = np.arange(0, len(spans), 2)
    of_scores = rng.normal(size=scores[chosen].shape)

    def loss():
        scores = textbook_scores(network, embedded + network.bias, spans)
        return (scores[chosen] * of_scores).sum()

    assert (scores[chosen] * of_scores).sum() == pytest.approx(loss(), abs=1e-4)
    of_embedded, of_network = backprop(chosen, of_scores)
    pairs = zip([of_embedded, *of_network], [embedded, *network], strict=True)
    for gradient, weights in pairs:
        assert gradient == pytest.approx(differences(loss, weights), abs=1e-3)


@pytest.mark.parametrize("name", SpanNetwork._fields)
def test_a_stored_array_of_another_shape_is_refused(name):
    state = random_tagger(np.random.default_rng(0)).to_state()
    assert SpanTagger.from_state(state, 1).labels == LABELS
    state["network"][name] = state["network"][name][..., :-1]
    with pytest.raises(ValueError, match=f"{name} has the shape"):
        SpanTagger.from_state(state, 1)
