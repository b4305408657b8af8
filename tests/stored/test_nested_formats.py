"""A pipeline of nested entities with a `lookup_ner`, trained on made-up sentences.

The folder is kept exactly as its release wrote it.
"""

from pathlib import Path

import pytest
import spacy
import srsly

STORED = Path(__file__).parent / "nested-1"


def test_the_pipeline_tags_as_it_did():
    nlp = spacy.load(STORED / "pipeline")
    for expected in srsly.read_jsonl(STORED / "expected.jsonl"):
        doc = nlp(expected["text"])
        for name, (spans, scores) in expected["groups"].items():
            assert [[s.start, s.end, s.label_] for s in doc.spans[name]] == spans
            assert doc.spans[name].attrs["scores"] == pytest.approx(scores, abs=1e-3)
