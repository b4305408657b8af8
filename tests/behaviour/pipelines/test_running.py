"""A trained pipeline gives the same entities however it is stored, run or fed."""

import io
import json
import subprocess
import sys
import unicodedata
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import spacy
from spacy.tokens import DocBin


def entities(doc):
    return [(span.start_char, span.end_char, span.label_) for span in doc.ents]


@pytest.fixture(scope="module")
def texts(sample):
    return [doc.text for doc in sample["test"]]


@pytest.fixture(scope="module")
def expected(trained, texts):
    found = [entities(trained.nlp(text)) for text in texts]
    assert all(found)
    return found


def test_after_loading_from_disk(trained, texts, expected):
    assert [entities(doc) for doc in spacy.load(trained.output).pipe(texts)] == expected


def test_after_loading_from_bytes(trained, texts, expected):
    nlp = spacy.util.load_model_from_config(trained.nlp.config)
    nlp.from_bytes(trained.nlp.to_bytes())
    assert [entities(doc) for doc in nlp.pipe(texts, batch_size=3)] == expected


def test_in_threads(trained, texts, expected):
    with ThreadPoolExecutor(4) as pool:
        assert list(map(entities, pool.map(trained.nlp, texts * 4))) == expected * 4


def test_in_two_processes(trained, texts, expected):
    docs = list(trained.nlp.pipe(texts, n_process=2, batch_size=2))
    assert list(map(entities, docs)) == expected
    assert all(len(doc.spans["vote"].attrs["scores"]) == len(doc.ents) for doc in docs)


def test_in_a_batch_of_many_pieces(trained, texts, expected):
    assert list(map(entities, trained.nlp.pipe(texts * 30))) == expected * 30


def test_inside_and_after_a_memory_zone(trained, texts, expected):
    nlp = spacy.load(trained.output)
    for _ in range(2):
        with nlp.memory_zone():
            assert list(map(entities, nlp.pipe(texts))) == expected


def test_members_spans_survive_a_doc_bin(trained, texts):
    doc = trained.nlp(texts[0])
    stored = DocBin().from_bytes(DocBin(docs=[doc]).to_bytes())
    (again,) = stored.get_docs(spacy.blank("en").vocab)
    for name, group in doc.spans.items():
        assert [s.text for s in again.spans[name]] == [s.text for s in group]


@pytest.mark.parametrize("text", ["", " ", " \n\n\t\u00a0 ", "\0", "\u200d"])
def test_texts_with_no_words(trained, text):
    doc = trained.nlp(text)
    assert (doc.text, doc.ents) == (text, ())
    assert set(doc.spans) == {*trained.nlp.get_pipe("vote").members, "vote"}


def test_merging_tokens_before_the_vote_is_refused(trained, texts):
    doc = trained.nlp(texts[0], disable=["vote"])
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[:3])
    with pytest.raises(ValueError, match="merged or split"):
        trained.nlp.get_pipe("vote")(doc)


def test_a_token_of_100_000_characters(trained, texts):
    doc = trained.nlp(f"{'x' * 100_000}\n\n{texts[0]}")
    assert len(doc[0]) == 100_000
    assert len(doc.ents) > 3


@pytest.mark.parametrize("space", ["  ", "\n", "\r\n", "\u00a0", " \t"])
def test_whitespace_inside_a_sentence_changes_nothing(trained, texts, space):
    def names(text):
        return [(span.text.split(), span.label_) for span in trained.nlp(text).ents]

    for text in texts:
        assert names(text.replace(" ", space)) == names(text)


def test_decomposed_text_gives_the_same_entities(trained):
    text = "Zoë Müller met José Peña in Köln on Monday ."
    decomposed = trained.nlp(unicodedata.normalize("NFD", text))
    assert decomposed.text == unicodedata.normalize("NFD", text)
    assert decomposed.spans["vote"].attrs == trained.nlp(text).spans["vote"].attrs
    assert decomposed.ents


def test_the_folder_holds_no_pickle_and_no_training_text(trained, sample):
    files = [file for file in trained.output.rglob("*") if file.is_file()]
    assert {file.suffix for file in files if file.parent.name != "vocab"} == {
        "",
        ".cfg",
        ".json",
        ".zip",
    }
    for file in trained.output.rglob("*.zip"):
        with zipfile.ZipFile(file) as archive:
            json.loads(archive.read("contents.json"))
            for name in set(archive.namelist()) - {"contents.json"}:
                np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
    everything = b"".join(file.read_bytes() for file in files)
    people = (e for doc in sample["train"] for e in doc.ents if e.label_ == "PER")
    surnames = {span[-1].text for span in people if len(span[-1]) > 6}
    assert len(surnames) > 10
    assert not [name for name in surnames if name.encode() in everything]


@pytest.mark.slow
def test_tagging_needs_neither_scikit_learn_nor_crfsuite(trained):
    script = (
        "import spacy, sys; spacy.load(sys.argv[1])('Ada Reed left Oslo.'); "
        "print(sorted({'sklearn', 'pycrfsuite'} & set(sys.modules)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, trained.output])
    assert printed.strip() == b"[]"


def test_groups_that_are_first_read_after_later_batches(trained, texts):
    def groups(doc):
        return {
            name: ([(s.start_char, s.text, s.label_) for s in group], group.attrs)
            for name, group in doc.spans.items()
        }

    at_once = [groups(trained.nlp(text)) for text in texts]
    docs = list(trained.nlp.pipe(texts, batch_size=2))
    assert [groups(doc) for doc in reversed(docs)][::-1] == at_once


def test_a_groups_scores_outlive_its_doc(trained, texts, expected):
    groups = trained.nlp(texts[0]).spans
    assert (
        len(groups["vote"].attrs["scores"]) == len(groups["vote"]) == len(expected[0])
    )
