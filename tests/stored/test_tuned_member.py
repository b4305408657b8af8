"""The first stored form of `tuned_ner`, which opens without PyTorch.

The folder is kept exactly as its release wrote it, from the project's sample with a
random encoder.
"""

from pathlib import Path

import pytest
import spacy
import srsly

STORED = Path(__file__).parent / "tuned-1"


def test_the_member_tags_as_it_did():
    pytest.importorskip("tokenizers")
    nlp = spacy.load(STORED / "pipeline")
    for expected in srsly.read_jsonl(STORED / "expected.jsonl"):
        doc = nlp(expected["text"])
        group = doc.spans["tuned"]
        assert [[s.start, s.end, s.label_] for s in group] == expected["spans"]
        # ONNX Runtime rounds differently on each kind of processor.
        assert group.attrs["scores"] == pytest.approx(expected["scores"], abs=0.03)
