"""Version 1 of `encoder.zip` and `vectors.zip`, with members that read them.

The folder is kept exactly as its release wrote it, from the project's sample with a
random encoder and random vectors.
"""

from pathlib import Path

import pytest
import spacy
import srsly

STORED = Path(__file__).parent / "dense-1"


def test_the_pipeline_tags_as_it_did():
    pytest.importorskip("tokenizers")
    nlp = spacy.load(STORED / "pipeline")
    for expected in srsly.read_jsonl(STORED / "expected.jsonl"):
        doc = nlp(expected["text"])
        for name, (spans, scores) in expected["groups"].items():
            assert [[s.start, s.end, s.label_] for s in doc.spans[name]] == spans
            # ONNX Runtime rounds differently on each kind of processor.
            assert doc.spans[name].attrs["scores"] == pytest.approx(scores, abs=0.03)
