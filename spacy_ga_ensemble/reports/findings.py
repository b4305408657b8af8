"""Everything that the report says about an ensemble, as numbers."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from spacy_ga_ensemble.core.nesting import is_flat
from spacy_ga_ensemble.core.scoring import inner_and_outer
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.evolution.methods import Combiner
from spacy_ga_ensemble.evolution.result import SearchResult
from spacy_ga_ensemble.evolution.settings import SearchSettings
from spacy_ga_ensemble.reports.additions import additions
from spacy_ga_ensemble.reports.bootstrap import Bootstrap, Difference, Estimate
from spacy_ga_ensemble.reports.cautions import cautions
from spacy_ga_ensemble.reports.confidence import Bin, calibration_bins
from spacy_ga_ensemble.reports.diversity import Diversity
from spacy_ga_ensemble.reports.mistakes import (
    Mistake,
    rank_mistakes,
    surest_mistakes,
    without_repeats,
)
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.trial import Trial
from spacy_ga_ensemble.voting.weights import Weights


@dataclass(frozen=True, eq=False)
class MemberFindings:
    name: str
    estimate: Estimate
    held_out_f1: float | None
    addition: Difference | None  # None for a member that was pruned
    seconds: float  # of CPU, to tag the text; 0 if unknown


@dataclass(frozen=True, eq=False)
class Findings:
    weights: Weights
    settings: SearchSettings
    table: VoteTable | None
    trial: Trial

    @property
    def is_held_out(self) -> bool:
        """Whether the text is the vote table's own, for want of a test set."""
        return self.table is not None and self.trial.gold is self.table.corpus

    @cached_property
    def search(self) -> SearchResult | None:
        return SearchResult.of(self.weights)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.trial)

    @cached_property
    def overall(self) -> Estimate:
        return self.bootstrap.estimate(self.trial.entities)

    @cached_property
    def labels(self) -> dict[str, Estimate]:
        """The commonest first."""
        counts = Counter(label for _, _, label in self.trial.gold.entities)
        used = {*counts, *(label for _, _, label in self.trial.entities)}
        labels = sorted(used, key=lambda label: (-counts[label], label))
        return self.bootstrap.by_label(self.trial.entities, labels)

    @cached_property
    def is_nested(self) -> bool:
        return not (is_flat(self.trial.gold.entities) and is_flat(self.trial.entities))

    @cached_property
    def depths(self) -> dict[str, Estimate]:
        """Outer and inner entities, if any overlap."""
        if not self.is_nested:
            return {}
        judged, _ = self.trial.judged(self.trial.entities)
        inner, outer = inner_and_outer(judged, self.trial.gold.entities)
        estimate = self.bootstrap.estimate
        return {"Outer": estimate(*outer), "Inner": estimate(*inner)}

    @cached_property
    def member_spans(self) -> dict[str, Spans]:
        everyone = self._combiner.voters if self._combiner else ()
        return self.trial.mapped([*everyone, *self.weights.electorate.members])

    @cached_property
    def members(self) -> list[MemberFindings]:
        """Best first: on held-out text where that is known, or else on this one."""
        held_out = {}
        if self._combiner is not None:
            held_out = self._combiner.held_out_f1
        elif self.search is not None:
            held_out = {name: score.f1 for name, score in self.search.members.items()}
        added = additions(self.weights.tally, self.bootstrap)
        members = [
            MemberFindings(
                votes.name,
                self.bootstrap.estimate(self.member_spans[votes.name]),
                held_out.get(votes.name),
                added.get(votes.name),
                votes.tag_seconds,
            )
            for votes in sorted(self.trial.members, key=lambda votes: votes.name)
        ]
        if held_out:
            return sorted(members, key=lambda member: -(member.held_out_f1 or 0))
        return sorted(members, key=lambda member: -member.estimate.score.f1)

    @cached_property
    def ranked(self) -> list[MemberFindings]:
        """Best first on this text, as the page lists them."""
        return sorted(self.members, key=lambda member: -member.estimate.score.f1)

    @cached_property
    def diversity(self) -> Diversity:
        spans = {member.name: self.member_spans[member.name] for member in self.ranked}
        return Diversity.of(self.trial, spans)

    @cached_property
    def elected(self) -> Spans:
        """The vote's own entities, before any post-processing."""
        return self.weights.vote(self.trial.spans, self.trial.text)

    @cached_property
    def candidates(self) -> Spans:
        """What the lowest threshold would accept."""
        weights = self.weights.with_threshold(0.0)
        return weights.vote(self.trial.spans, self.trial.text)

    @cached_property
    def calibration(self) -> list[Bin]:
        return calibration_bins(self.trial, self.elected)

    @cached_property
    def ranked_mistakes(self) -> list[Mistake]:
        """The order of both the page and `audit`."""
        if self.is_nested:
            return surest_mistakes(self.trial, self.candidates)
        others = [] if self._other_table is None else [self._other_table.corpus]
        voters = self.weights.electorate.members
        return rank_mistakes(self.trial, self.candidates, others, voters)

    @cached_property
    def mistakes(self) -> list[Mistake]:
        return without_repeats(self.ranked_mistakes, self.trial.text)

    @property
    def cautions(self) -> list[str]:
        return list(cautions(self.bootstrap, self._other_table))

    @property
    def _other_table(self) -> VoteTable | None:
        return None if self.is_held_out else self.table

    @cached_property
    def _combiner(self) -> Combiner | None:
        return None if self.table is None else Combiner(self.table, self.settings)
