"""A vote with held-out scores for `redact`.

The folder is kept exactly as its release wrote it, from a part of the project's sample.
"""

import shutil
from pathlib import Path

import pytest
import srsly

import spacy_ga_ensemble as ensemble

STORED = Path(__file__).parent / "redaction-1"


def test_the_pipeline_hides_as_it_did():
    earlier = srsly.read_json(STORED / "expected.json")
    result = ensemble.redact(
        STORED / "pipeline", earlier["texts"], recall=earlier["recall"]
    )
    assert result.records == earlier["redacted"]
    assert result.expected.threshold == pytest.approx(earlier["threshold"])


def test_a_truncated_file_is_named(tmp_path):
    copy = shutil.copytree(STORED / "pipeline", tmp_path / "copy")
    file = copy / "vote" / "redaction.zip"
    file.write_bytes(file.read_bytes()[:-50])
    with pytest.raises(ensemble.EnsembleError, match=r"redaction\.zip.*damaged"):
        ensemble.redact(copy, ["Porto"])
