"""A stored pipeline with a copied member, and with rules that its weights trust."""

from pathlib import Path

import spacy
import srsly

STORED = Path(__file__).parent / "carried-1"


def test_the_pipeline_tags_as_it_did():
    nlp = spacy.load(STORED / "pipeline")
    for expected in srsly.read_jsonl(STORED / "expected.jsonl"):
        found = [[each.text, each.label_] for each in nlp(expected["text"]).ents]
        assert found == expected["entities"]
