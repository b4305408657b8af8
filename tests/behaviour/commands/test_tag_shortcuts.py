"""`tag` skips work that shows in no output, and so finds what `nlp(text)` does."""

import json

import pytest
import spacy
from spacy.language import Language
from spacy.tokens import DocBin, Span

from spacy_ga_ensemble import tag, train
from tests.helpers import SAMPLE

TEXT = "Maria Okafor paid 7,431 for QX-zebu in Lisbon."


@Language.component("marks_numbers")
def marks_numbers(doc):
    doc.ents = [Span(doc, t.i, t.i + 1, "NUMBER") for t in doc if t.like_num]
    return doc


def found(pipeline, texts, folder, **options):
    tag(pipeline, texts, folder / "found.jsonl", **options)
    records = map(json.loads, (folder / "found.jsonl").read_bytes().splitlines())
    return [[(s["text"], s["label"]) for s in each["spans"]] for each in records]


def test_a_folder_gives_what_its_pipeline_does(trained, sample, tmp_path):
    texts = [doc.text for doc in sample["test"]]
    assert found(trained.output, texts, tmp_path) == [
        [(each.text, each.label_) for each in trained.nlp(text).ents] for text in texts
    ]


def test_token_patterns_see_lexical_attributes(trained, tmp_path):
    rules = tmp_path / "rules.jsonl"
    rules.write_text('{"label": "NUMBER", "pattern": [{"LIKE_NUM": true}]}\n')
    assert ("7,431", "NUMBER") in found(trained.output, [TEXT], tmp_path, always=rules)[
        0
    ]


def test_a_users_component_sees_lexical_attributes(trained, tmp_path):
    nlp = spacy.load(trained.output)
    nlp.add_pipe("marks_numbers")
    nlp.to_disk(tmp_path / "model")
    assert found(tmp_path / "model", [TEXT], tmp_path) == [[("7,431", "NUMBER")]]


def test_a_loaded_pipeline_keeps_its_lexical_attributes(trained, tmp_path):
    nlp = spacy.load(trained.output)
    found(nlp, [TEXT], tmp_path)
    assert [t.shape_ for t in nlp(TEXT)] == [t.shape_ for t in spacy.blank("en")(TEXT)]


def test_written_docs_have_their_norms(trained, tmp_path):
    tag(trained.output, [TEXT], tmp_path / "found.spacy")
    blank = spacy.blank("en")
    (doc,) = DocBin().from_disk(tmp_path / "found.spacy").get_docs(blank.vocab)
    assert [t.norm_ for t in doc] == [t.norm_ for t in blank(TEXT)]


@pytest.mark.slow
def test_an_encoder_finds_the_same_with_more_jobs(sample, tiny_encoder, tmp_path):
    model = tmp_path / "model"
    train(SAMPLE / "train.conll", model, lang="en", encoders=[tiny_encoder], jobs=1)
    texts = [doc.text for doc in sample["test"]]
    alone = found(model, texts, tmp_path)
    assert all(alone)
    assert found(model, texts, tmp_path, jobs=2) == alone
