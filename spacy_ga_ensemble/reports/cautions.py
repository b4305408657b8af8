"""Reasons not to take a test set's scores at face value."""

from collections.abc import Iterator
from itertools import pairwise

from spacy_ga_ensemble.core.arrays import owners_of
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.reports.bootstrap import ENOUGH_UNITS, Bootstrap
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.trial import Trial

# Datelines and headings repeat in any corpus.
NOTABLE_SHARE_SEEN = 0.1


def cautions(bootstrap: Bootstrap, table: VoteTable | None) -> Iterator[str]:
    """`table` holds the text that the ensemble learned from."""
    if bootstrap.unit_count < ENOUGH_UNITS:
        yield "This text is so short that the intervals are unreliable."
    if table is None:
        return
    if (share := share_seen(bootstrap.trial, table)) >= NOTABLE_SHARE_SEEN:
        yield (
            f"{share:.0%} of the test entities are in sentences that the ensemble "
            "learned from, so these scores flatter it."
        )


def share_seen(trial: Trial, table: VoteTable) -> float:
    """Of the trial's gold entities, those in sentences that the table has."""
    text, entities = trial.gold.text, trial.gold.entities
    known = set(_sentences(table.corpus.text))
    is_seen = [sentence in known for sentence in _sentences(text)]
    places = owners_of(text.sentence_bounds)[entities.starts].tolist()
    return sum(is_seen[place] for place in places) / max(len(places), 1)


def _sentences(text: Text) -> Iterator[tuple[str, ...]]:
    words = text.words.to_list()
    for start, end in pairwise(text.sentence_bounds.tolist()):
        yield tuple(words[start:end])
