"""What users stored with each format version still opens, and means the same.

Each folder here is kept exactly as its release wrote it, from the project's sample
with made-up POS tags and vectors. Its members use each decoder and feature source.
"""

import json
import shutil
from pathlib import Path

import pytest
import spacy
import srsly

import spacy_ga_ensemble

pytestmark = pytest.mark.parametrize(
    "stored",
    sorted(Path(__file__).parent.glob("version-*")),
    ids=lambda path: path.name,
)


def listed(spans):
    return [[span.start, span.end, span.label_] for span in spans]


def with_tags(nlp, expected):
    doc = nlp.make_doc(expected["text"])
    for token, tag in zip(doc, expected["tags"], strict=True):
        token.tag_ = tag
    return nlp(doc)


def test_the_pipeline_tags_as_it_did(stored):
    nlp = spacy.load(stored / "pipeline")
    for expected in srsly.read_jsonl(stored / "expected.jsonl"):
        doc = with_tags(nlp, expected)
        found = {name: listed(group) for name, group in doc.spans.items()}
        assert found | {"ents": listed(doc.ents)} == expected["spans"]
        for name, scores in expected["scores"].items():
            assert doc.spans[name].attrs["scores"] == pytest.approx(scores, abs=1e-3)


def test_the_weights_file_votes_as_it_did(stored):
    weights = stored / "pipeline" / "vote" / "weights.json"
    nlp, voter = (
        spacy.load(
            stored / "pipeline",
            enable=["sentences", *json.loads(weights.read_bytes())["members"]],
        ),
        spacy.blank("xx"),
    )
    vote = voter.add_pipe("weighted_vote_ner", config={"weights": str(weights)})
    with_vote = spacy.load(stored / "pipeline", disable=["rules"])
    for expected in srsly.read_jsonl(stored / "expected.jsonl"):
        found = listed(vote(with_tags(nlp, expected)).ents)
        assert found == listed(with_tags(with_vote, expected).ents)
        assert found


def test_the_vote_table_evolves(stored, tmp_path):
    copy = shutil.copytree(stored, tmp_path / "copy")
    spacy_ga_ensemble.evolve(copy / "pipeline", strategy="majority")
    weights = json.loads((copy / "pipeline" / "vote" / "weights.json").read_bytes())
    assert sorted(weights["members"]) == ["linear", "neural", "stepwise", "trees"]
    assert {member["weights"]["PER"] for member in weights["members"].values()} == {1}
