import random

import numpy as np
import pytest

from spacy_ga_ensemble.core.arrays import owners_of
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import LabelledText, Text
from spacy_ga_ensemble.training.data import TrainingData
from spacy_ga_ensemble.training.name_swaps import swapped_copies

FOLDS = np.repeat(np.arange(3, dtype=np.int32), 20)


def corpus(seed, count=60):
    """Each word of a name says its label, its sentence and its length."""
    rng, sentences, triples, at = random.Random(seed), [], [], 0
    for number in range(count):
        words = ["start"]
        for _ in range(rng.randrange(3)):
            label, length = rng.choice("AB"), rng.randint(1, 3)
            triples.append((at + len(words), at + len(words) + length, label))
            words += [f"{label} {number} {length}"] * length + ["and"] * rng.randrange(
                2
            )
        sentences.append(words)
        at += len(words)
    text = Text.from_documents([sentences[i : i + 5] for i in range(0, count, 5)])
    return LabelledText(text, Spans.from_triples(triples), np.zeros(at, dtype=bool))


def names(labelled):
    words = labelled.text.words.to_list()
    return [words[start:end] for start, end, _ in labelled.entities]


def homes_of_learned_names(labelled):
    words = np.array(labelled.text.words.to_list())[~labelled.unknown]
    return {int(word.split()[1]) for word in words if " " in word}


@pytest.mark.parametrize("seed", range(5))
def test_whole_names_change_places_within_their_label_and_fold(seed):
    gold = corpus(seed)
    first, second = swapped_copies(gold, FOLDS)
    assert names(gold) != names(first) != names(second)
    sentences = owners_of(first.text.sentence_bounds)
    for (start, _, label), name in zip(first.entities, names(first), strict=True):
        own, home, length = name[0].split()
        assert (own, name) == (label, name[:1] * int(length))
        assert FOLDS[int(home)] == FOLDS[sentences[start]]
    plain = [[w for w in e.text.words.to_list() if " " not in w] for e in (gold, first)]
    assert plain[0] == plain[1]
    same = np.equal(list(gold.text.sentences()), list(first.text.sentences()))
    assert (first.unknown == first.text.tokens_of(same)).all()


@pytest.mark.parametrize("seed", range(5))
def test_no_part_of_the_data_learns_a_name_from_the_rest(seed):
    gold, rng = corpus(seed), np.random.default_rng(seed)
    data = TrainingData(gold, {"names:0": swapped_copies(gold, None)[0]})
    left = np.arange(60)
    for _ in range(2):
        kept = rng.random(len(left)) < 0.8
        data, left = data.select(kept).with_variants(["names"]), left[kept]
        assert set() < homes_of_learned_names(data.parts[1]) <= set(left)


def test_a_fit_without_one_fold_has_all_the_other_folds_copies():
    copy = swapped_copies(corpus(0), FOLDS)[0]
    kept = copy.text.tokens_of(FOLDS != 1)
    assert (copy.select(FOLDS != 1).unknown == copy.unknown[kept]).all()


def test_entities_that_overlap_stay():
    text = Text.from_documents([[[f"in{n}", f"out{n}", f"own{n}"]] for n in range(9)])
    rows = [
        (3 * n + a, 3 * n + b, "A")
        for n in range(9)
        for a, b in [(0, 1), (0, 2), (2, 3)]
    ]
    gold = LabelledText(text, Spans.from_triples(rows), np.zeros(27, dtype=bool))
    swapped = names(swapped_copies(gold, None)[0])
    changed = [
        new[0] for old, new in zip(names(gold), swapped, strict=True) if old != new
    ]
    assert {word[:3] for word in changed} == {"own"}


@pytest.mark.parametrize(("sentences", "copies"), [(6000, 1), (9000, 0)])
def test_a_larger_corpus_gets_fewer_copies(sentences, copies):
    assert len(swapped_copies(corpus(0, sentences), None)) == copies
