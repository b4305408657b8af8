"""Version 1 of `encoder.zip` and `vectors.zip`, with members that read them.

Each folder is kept exactly as its release wrote it, from the project's sample with a
random encoder and random vectors. `spans-1` has a `span_ner` that reads in context.
"""

from pathlib import Path

import pytest
import spacy
import srsly


@pytest.mark.parametrize("folder", ["dense-1", "spans-1"])
def test_the_pipeline_tags_as_it_did(folder):
    stored = Path(__file__).parent / folder
    pytest.importorskip("tokenizers")
    nlp = spacy.load(stored / "pipeline")
    for expected in srsly.read_jsonl(stored / "expected.jsonl"):
        doc = nlp(expected["text"])
        for name, (spans, scores) in expected["groups"].items():
            assert [[s.start, s.end, s.label_] for s in doc.spans[name]] == spans
            # ONNX Runtime rounds differently on each kind of processor.
            assert doc.spans[name].attrs["scores"] == pytest.approx(scores, abs=0.03)
