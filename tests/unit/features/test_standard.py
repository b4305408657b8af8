import unicodedata

import numpy as np
import pytest

from spacy_ga_ensemble import EnsembleError
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import LabelledText, Text
from spacy_ga_ensemble.features.context import CONTEXT
from spacy_ga_ensemble.features.feature_set import find_features, number_features
from spacy_ga_ensemble.features.source import FeatureRecipe
from spacy_ga_ensemble.features.spelling import SPELLING
from spacy_ga_ensemble.training.cross_validation import Fitter
from spacy_ga_ensemble.training.data import TrainingData


def field(source, name, *documents):
    text = Text.from_documents([[s.split() for s in d.split(" | ")] for d in documents])
    return source.values(Batch(text), {})[source.fields.index(name)].tolist()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("folded", "Győr GYŐR győr"),
        ("folded", "1996 2024 १९४७"),
        ("shape", "Paris Ángel Σίσυφος"),
        ("shape", "क किताब কলকাতা 東京"),  # vowel signs are letters
        ("suffix2", "भारती पार्वती"),
        ("prefix3", "Walton walking"),
        ("tail", "U.S.-based Oslo-Based"),
    ],
)
def test_words_that_share_a_feature(name, words):
    *alike, other = field(SPELLING, name, f"{words} x-9%")
    assert len(set(alike)) == 1
    assert other not in alike


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Győr", unicodedata.normalize("NFD", "Győr")),
        ("\u095cा", "\u0921\u093cा"),  # with the nukta composed, and not
        ("क्ष", "क्\u200dष"),
        ("میخواهم", "می\u200cخواهم"),
    ],
)
def test_spellings_of_one_word_have_the_same_features(one, other):
    values = SPELLING.values(Batch(Text.from_documents([[[one, other]]])), {})
    assert values[:, 0].tolist() == values[:, 1].tolist()


def test_a_surname_sees_its_full_name_only_in_its_own_document():
    firsts = field(
        CONTEXT, "longest_first", "we met Ada Reed | then Reed left", "so Reed left"
    )
    (ada,) = field(SPELLING, "folded", "Ada")
    assert (firsts[5], firsts[8]) == (ada, 0)


def test_a_first_word_learns_its_case_from_the_rest_of_the_document():
    name = field(CONTEXT, "case_elsewhere", "Reed left | I saw Reed")[0]
    noun = field(CONTEXT, "case_elsewhere", "Reed grows | I cut reed")[0]
    alone = field(CONTEXT, "case_elsewhere", "Reed left")[0]
    assert len({name, noun, alone}) == 3


def test_label_memory_never_shows_a_token_its_own_label():
    text = Text.from_documents([[[f"w{letter}"]] for letter in "abcdefghijklmnop"])
    entities = Spans.from_triples((i, i + 1, "X") for i in range(0, 16, 2))
    data = TrainingData(LabelledText(text, entities, np.zeros(16, dtype=bool)))
    features, table = Fitter(data).table(FeatureRecipe.from_specs(["label_memory"]))
    assert len(np.unique(table.values(), axis=0)) == 1
    later = features.columns(features.fields(Batch(text)), text.sentence_bounds)
    assert len(np.unique(later, axis=0)) == 2


def test_the_index_numbers_each_column_and_value_once():
    values = np.random.default_rng(0).integers(0, 900, (3000, 3))
    index, ids, counts = number_features(np.split(values, [7, 2000]), values.shape)
    assert counts.tolist() == sorted(np.bincount(ids[ids >= 0]), reverse=True)
    assert (np.append(index.values, 0)[ids] == values).all()
    pairs = {
        (c, v): i
        for row in zip(values, ids, strict=True)
        for c, (v, i) in enumerate(zip(*row, strict=True))
        if v
    }
    assert sorted(pairs.values()) == list(range(len(index)))

    def found_in(values):
        found = np.empty(values.shape, np.int32)
        find_features(index.slots, index.keys, values.copy(), found)
        return found

    assert (found_in(values) == ids).all()
    assert (found_in(values + 900) == -1).all()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("wrods", "Unknown feature template 'wrods'.*words"),
        ({"name": "words", "widow": [0, 1]}, "its settings: window"),
        ({"name": "words", "window": 2}, r"such as \[-2, 2\]"),
        ({"name": "folded_affixes", "prefixes": [9]}, "prefix9"),
    ],
)
def test_a_mistaken_template_is_explained(spec, message):
    with pytest.raises(EnsembleError, match=message):
        FeatureRecipe.from_specs([spec])
