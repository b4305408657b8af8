"""A vote table's candidates beside its gold entities: what weights are fitted on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Mask, owners_of
from spacy_ga_ensemble.core.scoring import among
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.voting.candidates import Candidates
from spacy_ga_ensemble.voting.cues import all_cues
from spacy_ga_ensemble.voting.electorate import Electorate
from spacy_ga_ensemble.voting.table import VoteTable


@dataclass(frozen=True, eq=False)
class Evidence:
    """Whatever is fitted on this also takes an `importance` for each sentence.

    That is how many times the sentence counts, and 0 for one that is held out.
    """

    table: VoteTable
    electorate: Electorate

    @cached_property
    def member_spans(self) -> list[Spans]:
        """Each member's spans, in the electorate's labels."""
        spans, labels = self.table.spans, self.electorate.labels
        return [
            spans[member.name].with_labels(labels, member.label_map)
            for member in self.electorate.members
        ]

    @cached_property
    def candidates(self) -> Candidates:
        return self.electorate.candidates(self.table.spans)

    @cached_property
    def cues(self) -> Doubles:
        """(candidates, cues). The token rule has none, so they are 0 there."""
        cues = all_cues(self.candidates, self.table.corpus.text, self.electorate)
        return cues * (self.electorate.rule == "span")

    @cached_property
    def gold(self) -> Spans:
        return self.table.corpus.entities.with_labels(self.electorate.labels)

    @cached_property
    def sentences(self) -> Ints:
        """The sentence of each token. A span belongs to the one that it starts in."""
        return owners_of(self.table.corpus.text.sentence_bounds)

    @cached_property
    def gold_lengths(self) -> Ints:
        """The length of the gold entity with each candidate's start and label, or 0."""
        if self.electorate.rule == "span":
            return self.correct * (self.candidates.ends - self.candidates.starts)
        labels = self.electorate.class_labels[self.candidates.classes]
        return _lengths_at(self.gold, self.candidates.starts, labels)

    @cached_property
    def gold_classes(self) -> Spans:
        """What the members should have voted for: entities, or tagged tokens."""
        if self.electorate.rule == "span":
            return self.gold
        tag_set = TagSet(self.electorate.labels, "iob2")
        tags = tag_set.encode(self.gold, len(self.sentences))
        tokens = tags.nonzero()[0]
        rows = np.stack([tokens, tokens + 1, tags[tokens] - 1], axis=1)
        return Spans(self.electorate.classes, rows.astype(np.int32))

    @cached_property
    def correct(self) -> Mask:
        """The candidates that are gold."""
        return among(self.candidates.rows, self.gold_classes.rows)

    @cached_property
    def unknown(self) -> Mask:
        """The candidates that are neither right nor wrong."""
        return self._as_spans.touching(self.table.corpus.unknown)

    @cached_property
    def member_counts(self) -> Ints:
        """(members, sentences, 3): `counts` of each member alone."""
        return np.stack([self.counts(spans) for spans in self.member_spans])

    @property
    def _as_spans(self) -> Spans:
        return Spans(self.electorate.classes, self.candidates.rows)

    def candidate_importance(self, importance: Doubles) -> Doubles:
        return importance[self.sentences[self.candidates.starts]] * ~self.unknown

    def is_gold(self, entities: Spans) -> Mask:
        return among(entities.rows, self.gold.rows)

    def counts(self, entities: Spans) -> Ints:
        """(sentences, 3): correct, predicted and gold entities."""
        unknown = self.table.corpus.unknown
        entities = entities.with_labels(self.electorate.labels)
        if unknown.any():
            entities = entities.take(~entities.touching(unknown))
        right = entities.starts[self.is_gold(entities)]
        columns = [
            np.bincount(self.sentences[starts], minlength=len(self.table.folds))
            for starts in (right, entities.starts, self.gold.starts)
        ]
        return np.stack(columns, axis=1).astype(np.int32)


def f_measure(counts: Doubles | Ints, beta: float = 1.0) -> Doubles:
    """F-beta from a last axis of correct, predicted and gold."""
    total = beta**2 * counts[..., 2] + counts[..., 1]
    return (1 + beta**2) * counts[..., 0] / np.where(total > 0, total, 1)


def _lengths_at(gold: Spans, starts: Ints, labels: Ints) -> Ints:
    """No two gold spans start together."""
    if not len(gold):
        return np.zeros_like(starts)
    found = gold.rows[np.minimum(gold.starts.searchsorted(starts), len(gold) - 1)]
    same = (found[:, 0] == starts) & (found[:, 2] == labels)
    return (found[:, 1] - found[:, 0]) * same
