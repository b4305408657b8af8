"""A stored pipeline with each kind of rule, in members and in `ner_rules`."""

import shutil
from pathlib import Path

import pytest
import spacy
import srsly

from spacy_ga_ensemble import EnsembleError

STORED = Path(__file__).parent / "rules-1"


def test_the_rules_match_as_they_did():
    nlp = spacy.load(STORED / "pipeline")
    for expected in srsly.read_jsonl(STORED / "expected.jsonl"):
        found = [
            [e.start_char, e.end_char, e.label_] for e in nlp(expected["text"]).ents
        ]
        assert found == expected["ents"]


@pytest.mark.parametrize("component", ["ner_rules", "places"])
def test_a_truncated_file_is_named(component, tmp_path):
    copy = shutil.copytree(STORED / "pipeline", tmp_path / "copy")
    file = copy / component / "patterns.zip"
    file.write_bytes(file.read_bytes()[:-40])
    with pytest.raises(EnsembleError, match=f"{component}.patterns.zip: .* truncated"):
        spacy.load(copy)
