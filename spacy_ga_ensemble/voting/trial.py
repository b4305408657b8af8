"""An ensemble's votes on gold text, for `evaluate`, `compare` and `report`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spacy_ga_ensemble.core.arrays import Mask
from spacy_ga_ensemble.core.scoring import among
from spacy_ga_ensemble.core.spans import OUTSIDE, Spans
from spacy_ga_ensemble.core.text import LabelledText, Text
from spacy_ga_ensemble.voting.electorate import Voter
from spacy_ga_ensemble.voting.table import MemberVotes, VoteTable
from spacy_ga_ensemble.voting.weights import Weights


@dataclass(frozen=True, eq=False)
class Trial:
    """What an ensemble made of a labelled text."""

    gold: LabelledText
    text: Text  # as the members saw it, with no sentence mended around a gold entity
    members: tuple[MemberVotes, ...]
    entities: Spans  # the final ones, after any post-processing

    @cached_property
    def spans(self) -> dict[str, Spans]:
        return {member.name: member.spans for member in self.members}

    def judged(self, spans: Spans) -> tuple[Spans, Mask]:
        """The spans that touch no unknown token, and which of those are correct."""
        spans = spans.take(~spans.touching(self.gold.unknown))
        gold = self.gold.entities
        ids = [gold.labels.index(x) if x in gold.labels else -1 for x in spans.labels]
        rows = spans.rows.copy()
        rows[:, 2] = np.array(ids, dtype=np.int32)[spans.label_ids]
        return spans, among(rows, gold.rows)

    def mapped(self, voters: Sequence[Voter]) -> dict[str, Spans]:
        """Each member's spans after its label map."""
        label_maps = {voter.name: voter.label_map for voter in voters}
        mapped = {}
        for name, spans in self.spans.items():
            renamed = label_maps.get(name, {})
            labels = {renamed.get(label, label) for label in spans.labels} - {OUTSIDE}
            mapped[name] = spans.with_labels(sorted(labels), renamed)
        return mapped


def held_out_trial(table: VoteTable, weights: Weights) -> Trial:
    text = table.corpus.text
    return Trial(table.corpus, text, table.members, weights.vote(table.spans, text))
