"""Version 2 of the weights file, on a made-up table whose names recur.

The folders are kept exactly as they were written. The second has all nine cues.
"""

from pathlib import Path

import pytest
import srsly

from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.weights_file import load_weights

STORED = Path(__file__).parent
CASES = [
    (folder, expected)
    for folder in ("weights-2", "weights-2-neighbours")
    for expected in srsly.read_jsonl(STORED / folder / "expected.jsonl")
]


@pytest.mark.parametrize(("folder", "expected"), CASES)
def test_the_weights_vote_as_they_did(folder, expected):
    table = VoteTable.load(STORED / "weights-2" / "vote-table.zip")
    weights = load_weights(STORED / folder / expected["weights"])
    found = weights.vote(table.spans, table.corpus.text)
    assert [list(each) for each in found] == [e[:3] for e in expected["entities"]]
    assert found.scores == pytest.approx([e[3] for e in expected["entities"]], abs=1e-3)
