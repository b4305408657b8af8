"""From a vote table with no gold to weights, and to the members' estimated scores."""

from dataclasses import replace

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.nesting import KINDS, Overlap, overlaps_in
from spacy_ga_ensemble.core.scoring import Score
from spacy_ga_ensemble.evolution.estimate import Estimate
from spacy_ga_ensemble.evolution.result import SearchResult
from spacy_ga_ensemble.evolution.settings import NO_GOLD, SearchSettings
from spacy_ga_ensemble.evolution.strategy import rounded_tally
from spacy_ga_ensemble.voting.agreement import ENOUGH_MEMBERS, Agreement
from spacy_ga_ensemble.voting.calibration import Calibration, vote_features
from spacy_ga_ensemble.voting.electorate import Electorate
from spacy_ga_ensemble.voting.evidence import Evidence
from spacy_ga_ensemble.voting.label_sets import listed
from spacy_ga_ensemble.voting.shared_labels import match_each_other, shared_labels
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.tally import majority_tally
from spacy_ga_ensemble.voting.weights import Weights, threshold_floor

_UNCHECKED = (
    "No two members found entities of the same label, so none can check another. "
    "This is a plain majority, in which a member decides the labels that it alone has."
)
_FEW_ENTITIES = 100
_MOSTLY = 0.5
_COPY_SHARE = 0.75  # a member with less of a voice than this is named as a copy


def search_without_gold(table: VoteTable, settings: SearchSettings) -> SearchResult:
    members = match_each_other(table, settings.label_maps, settings.other_labels)
    known = {label for member in members for label in member.labels}
    spans = (
        table.spans[m.name].with_labels(sorted(known), m.label_map) for m in members
    )
    shared = shared_labels(members)
    others = tuple(sorted(known - set(shared)))
    overlaps = frozenset[Overlap]()
    if settings.spans_key:
        overlaps = overlaps_in(spans) | _any_overlap_of(others)
    electorate = Electorate("span", shared, members, settings.min_votes, overlaps)
    if not any(len(spans) for spans in table.spans.values()) or not known:
        raise EnsembleError(
            "No member found an entity in this text, so there is nothing to weigh. "
            "Check the members and their label maps, or give more text."
        )
    if silent := [name for name, own in table.spans.items() if not len(own)]:
        warn(f"No entity was found by {', '.join(silent)}.")
    evidence = Evidence(table, electorate) if electorate.labels else None
    if evidence is None or not len(evidence.candidates):
        everything = replace(electorate, labels=tuple(known))
        weights = Weights(majority_tally(everything))
        return SearchResult(
            weights, NO_GOLD, settings.beta, {}, {}, {}, {}, "majority", _UNCHECKED
        ).recorded()
    estimate = Estimate.of(evidence, settings.beta)
    agreement, tally = estimate.agreement, rounded_tally(estimate.tally)

    candidates, right = evidence.candidates, agreement.probabilities
    margins = tally.margins(candidates, table.corpus.text)
    found, rows = electorate.elect(candidates, margins, threshold_floor(electorate))
    features = vote_features(tally, candidates, margins, found, rows)
    calibration = Calibration.fit(features, found, right[rows], np.ones(len(found)))

    winners = rows[margins[rows] > 0]
    own = np.array([right[winners].sum(), len(winners), right.sum()])
    counts = dict(zip(electorate.names, agreement.counts, strict=True))
    _warn_of_little_evidence(agreement, evidence)
    return SearchResult(
        Weights(tally, calibration, majority_labels=others),
        NO_GOLD,
        settings.beta,
        {name: _score(each.sum(axis=0)) for name, each in counts.items()},
        {NO_GOLD: _score(own)},
        {},
        {},
        NO_GOLD,
        _reason(electorate, agreement, others),
        estimates={
            member.name: {
                label: _score(row)
                for label, row in zip(
                    electorate.labels, counts[member.name], strict=True
                )
                if label in member.labels
            }
            for member in electorate.members
        },
    ).recorded()


def _any_overlap_of(labels: tuple[str, ...]) -> set[Overlap]:
    """A majority decides these labels, and a majority admits any."""
    return {
        (kind, *pair)
        for kind in KINDS
        for label in labels
        for pair in ((label, ""), ("", label))
    }


def _score(counts: Doubles) -> Score:
    return Score(*(round(count) for count in counts.tolist()))


def _warn_of_little_evidence(agreement: Agreement, evidence: Evidence) -> None:
    voters, right = evidence.candidates.voters, agreement.probabilities
    unchecked = (right * (voters.sum(axis=1) == 1)) @ voters / right.sum()
    shares = agreement.shares[voters.any(axis=0)]
    if len(shares) > 1 and shares.sum() < ENOUGH_MEMBERS:
        but_copies = " that differ" * (len(shares) > 2)
        warn(
            f"Little can be learned from only two members{but_copies}: where they "
            "disagree, nothing shows which is right. The estimates say only how far "
            "the two agree. Add a third, or label about 50 sentences."
        )
    elif unchecked.max() > _MOSTLY:
        warn(
            f"{evidence.electorate.names[unchecked.argmax()]} alone found most of the "
            "entities, so little checks it, and its estimates are far too high. Add a "
            "member that finds about as many, or label about 50 sentences."
        )
    elif (entities := right.sum()) < _FEW_ENTITIES:
        warn(
            f"The text has only about {entities:.0f} entities, so the estimates are "
            "rough. It needs no labels: give more of it."
        )


def _reason(
    electorate: Electorate, agreement: Agreement, others: tuple[str, ...]
) -> str:
    reason = (
        "These are estimates from how the members agree, not scores against gold. "
        "They run high, as a mistake that most members share goes unseen."
    )
    if others:
        reason += f" They leave out the unchecked labels: {listed(others)}."
    shares = zip(electorate.names, agreement.shares.tolist(), strict=True)
    if copies := [name for name, share in shares if share < _COPY_SHARE]:
        reason += (
            f" Each of {', '.join(copies)} nearly copies another, and copies count "
            "as one."
        )
    return reason
