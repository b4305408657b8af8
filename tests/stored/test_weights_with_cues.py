"""Version 2 of the weights file, on a made-up table whose names recur.

The folder is kept exactly as its release wrote it.
"""

from pathlib import Path

import pytest
import srsly

from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.weights_file import load_weights

STORED = Path(__file__).parent / "weights-2"


@pytest.mark.parametrize("expected", [*srsly.read_jsonl(STORED / "expected.jsonl")])
def test_the_weights_vote_as_they_did(expected):
    table = VoteTable.load(STORED / "vote-table.zip")
    weights = load_weights(STORED / expected["weights"])
    found = weights.vote(table.spans, table.corpus.text)
    assert [list(each) for each in found] == [e[:3] for e in expected["entities"]]
    assert found.scores == pytest.approx([e[3] for e in expected["entities"]], abs=1e-3)
