"""A stored pipeline with a function, patterns, our tokenizer and its `sources.zip`."""

import re
import shutil
from pathlib import Path

import pytest
import spacy
import srsly
from spacy.pipeline import SpanRuler

import spacy_ga_ensemble

STORED = Path(__file__).parent / "outside-1"


@spacy.registry.misc("stored_titled_names.v1")
def titled_names():
    title = re.compile(r"\b(?:Dr|Mr|Ms)\.? ([A-Z]\w+)")
    return lambda texts: [
        [(*found.span(1), "PER", 0.9) for found in title.finditer(text)]
        for text in texts
    ]


@pytest.mark.parametrize("saved_again", [False, True])
def test_the_pipeline_splits_and_tags_as_it_did(saved_again, tmp_path):
    nlp = spacy.load(STORED / "pipeline")
    if saved_again:
        places = nlp.get_pipe("places")
        places.from_bytes(SpanRuler.to_bytes(places))  # as `to_bytes` once was
        nlp.to_disk(tmp_path)
        nlp = spacy.load(tmp_path)
    for expected in srsly.read_jsonl(STORED / "expected.jsonl"):
        doc = nlp(expected["text"])
        assert [token.text for token in doc] == expected["words"]
        assert expected["spans"] == {
            name: [[span.start, span.end, span.label_] for span in spans]
            for name, spans in {**doc.spans, "ents": doc.ents}.items()
        }


def test_an_audit_finds_each_sentence_in_the_corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    lines = Path("train.conll").read_text("utf8").splitlines()
    records = spacy_ga_ensemble.audit("pipeline").records
    assert len(records) == 29
    for record in records:
        assert record["meta"]["file"] == "train.conll"
        first_word = lines[record["meta"]["line"] - 1].split()[0]
        assert record["text"].startswith(first_word)
