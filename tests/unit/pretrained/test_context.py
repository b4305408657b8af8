"""A sentence is encoded with its neighbours in the document, and with nothing else."""

import gc
import tempfile
from dataclasses import replace

import numpy as np
import pytest
import spacy
from numpy.testing import assert_array_equal

from spacy_ga_ensemble.core.batch import Batch, Dense
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.pipeline.dense import (
    dense_inputs,
    drop_idle_context,
    keeping_states,
)

CONTEXT = 20


def documents_of(seed, count=6):
    """Each word is one piece."""
    random = np.random.default_rng(seed)
    return [
        [
            random.choice(list("aeiost"), random.choice([1, 3, 5, 8, 30])).tolist()
            for _ in range(random.integers(9))
        ]
        for _ in range(count)
    ]


def pipeline(model, **settings):
    nlp = spacy.blank("xx")
    nlp.add_pipe("ner_encoder", "encoder", config={"model": str(model), **settings})
    return nlp


@pytest.fixture(scope="module")
def nlp(tiny_encoder):
    return pipeline(tiny_encoder, context=CONTEXT)


def states(nlp, documents, wanted=None, **options):
    text = Text.from_documents(documents)
    wanted = np.ones(text.sentence_count, bool) if wanted is None else np.array(wanted)
    return dense_inputs(nlp, ["encoder"], [(text, wanted)], **options)[0]["encoder"]


@pytest.mark.parametrize("seed", range(10))
def test_passages_are_whole_sentences_of_one_document(encoder, seed):
    text = Text.from_documents(documents_of(seed))
    bounds = encoder.in_passages(text, CONTEXT).sentence_bounds
    assert set(text.document_bounds) <= set(bounds) <= set(text.sentence_bounds)
    sentences = np.diff(text.sentence_bounds.searchsorted(bounds))
    assert ((np.diff(bounds) <= CONTEXT) | (sentences == 1)).all()


@pytest.mark.parametrize(
    ("lengths", "context", "wanted"),
    [
        ([5, 5, 5, 5], 20, [20]),
        ([4] * 6, 20, [12, 12]),  # and not 20, with 4 left over
        ([3, 30, 3, 3], 20, [3, 30, 6]),
        ([10] * 8, 300, [40, 40]),  # the model reads 62 at most
        ([2, 9000], 20, [2, 4096, 4096, 808]),
        ([2, 9000], 0, [2, 9000]),
    ],
)
def test_the_sizes_of_passages(encoder, lengths, context, wanted):
    text = Text.from_documents([[["a"] * length for length in lengths]])
    assert (
        np.diff(encoder.in_passages(text, context).sentence_bounds).tolist() == wanted
    )


def test_neighbours_are_read_together_only_if_asked(nlp, tiny_encoder, encoder):
    first, second = ["a", "e"], ["i", "o", "s"]
    together, apart = (
        encoder.encode(each, [3])[3] for each in ([first + second], [first, second])
    )
    assert not np.array_equal(together, apart)
    assert_array_equal(states(nlp, [[first, second]]).vectors(), together)
    assert_array_equal(states(nlp, [[first], [second]]).vectors(), apart)
    plain = pipeline(tiny_encoder)
    assert_array_equal(states(plain, [[first, second]]).vectors(), apart)


def test_neither_other_documents_nor_the_cache_change_a_state(nlp, tmp_path):
    documents = documents_of(0)
    wanted = np.concatenate([states(nlp, [each]).vectors() for each in documents])
    assert_array_equal(states(nlp, documents).vectors(), wanted)
    with keeping_states(nlp, tmp_path):
        # The same sentences, among other neighbours.
        states(nlp, [[s for each in documents[::-1] for s in each]], training=True)
        assert_array_equal(states(nlp, documents).vectors(), wanted)
        assert_array_equal(states(nlp, documents, training=True).vectors(), wanted)


def test_a_fold_also_has_each_sentence_alone(nlp, encoder, tmp_path):
    documents = documents_of(1)
    text = Text.from_documents(documents)
    with keeping_states(nlp, tmp_path):
        batch = Batch(text, {"states": states(nlp, documents, training=True)})
    fold = batch.view(np.arange(text.sentence_count) % 3 > 0)
    dense = fold.dense["states"]
    wanted = encoder.encode(fold.text.sentence_words(), [3])[3]
    assert_array_equal(dense.read(dense.alone), wanted)


def test_a_copy_of_some_sentences_costs_only_those(nlp, encoder):
    found = states(nlp, [[["a"], ["e", "i"], ["o"]]], [True, False, True])
    assert_array_equal(found.vectors([0, 3]), encoder.encode([["a", "o"]], [3])[3])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("count", [60, 3000])
@pytest.mark.parametrize(
    ("shuffled", "per_document", "kept"),
    [(False, 10, True), (False, 3000, True), (True, 10, False), (False, 1, False)],
)
def test_only_running_text_keeps_context(seed, count, shuffled, per_document, kept):
    """Each run of five sentences has a topic, whose words are a tenth of theirs."""
    random = np.random.default_rng(seed)
    sentences = [
        [
            *map(str, random.zipf(1.2, 18)),
            *(f"{n // 5}:{i}" for i in random.choice(5, 2)),
        ]
        for n in range(count)
    ]
    if shuffled:
        random.shuffle(sentences)
    documents = [sentences[n : n + per_document] for n in range(0, count, per_document)]
    nlp = pipeline("never/fetched", context=CONTEXT)
    drop_idle_context(nlp, Text.from_documents(documents))
    saved = nlp.config["components"]["encoder"]["context"]
    assert nlp.get_pipe("encoder").context == saved == CONTEXT * kept


def test_a_long_texts_states_are_on_disk_while_in_use(nlp, tmp_path, monkeypatch):
    documents = documents_of(2)
    wanted = states(nlp, documents).vectors()
    monkeypatch.setattr("spacy_ga_ensemble.pipeline.dense.PIECE_TOKENS", 10)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    found = states(nlp, documents)
    gc.collect()
    assert_array_equal(found.vectors(), wanted)
    assert any(tmp_path.rglob("*.states"))
    del found
    assert not any(tmp_path.iterdir())


def test_rows_are_read_from_a_mapped_tables_file(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "table"
    table = random.normal(size=(50, 3)).astype(np.float16)
    table.tofile(path)
    rows = np.array([49, 0, 1, 2, 2, 3, 20, 19, *random.integers(50, size=99)])
    early = Dense(np.memmap(path, np.float16, "r", shape=(5, 3)), np.arange(5))
    late = replace(
        early, table=np.memmap(path, np.float16, "r", shape=(50, 3)), rows=rows
    )
    both = Dense.concatenate([early, late])
    assert both.table is late.table
    assert_array_equal(both.vectors(), table[[*range(5), *rows]])
    path.write_bytes(table[:-1].tobytes())
    with pytest.raises(EnsembleError, match="table: this file was cut short"):
        both.vectors()
