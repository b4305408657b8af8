"""`learn_vote`, the one way from a vote table to weights.

With gold, it fits the strategy and the baselines, compares them and the members on
held-out text, and keeps the best. With none, the members' agreement takes its place.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Mask
from spacy_ga_ensemble.core.errors import EnsembleError, check_count, warn
from spacy_ga_ensemble.core.scoring import Score, among
from spacy_ga_ensemble.core.spans import KINDS, Overlap, Spans, overlaps_in
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.corpus.label_maps import MemberMaps
from spacy_ga_ensemble.voting.agreement import ENOUGH_MEMBERS, Agreement
from spacy_ga_ensemble.voting.calibration import (
    LOWEST_F,
    Calibration,
    Election,
    fit_calibration,
)
from spacy_ga_ensemble.voting.electorate import (
    Electorate,
    Tally,
    majority_tally,
    rounded_tally,
)
from spacy_ga_ensemble.voting.evidence import BASELINES, Evidence, lone_member_tally
from spacy_ga_ensemble.voting.held_out import (
    Problem,
    Progress,
    all_but,
    choose,
    cross_validate,
    needless_members,
)
from spacy_ga_ensemble.voting.label_maps import (
    LabelMapping,
    gold_labels,
    listed,
    match_each_other,
    match_labels,
    shared_labels,
)
from spacy_ga_ensemble.voting.leakage import FairPart, fair_part
from spacy_ga_ensemble.voting.rule_members import (
    trusted_labels,
    useful_rules,
    warn_of_lost_matches,
)
from spacy_ga_ensemble.voting.settings import NO_GOLD, SearchSettings
from spacy_ga_ensemble.voting.strategies import make_strategy
from spacy_ga_ensemble.voting.summary import MEMBER, Summary, summarise
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.weights import Weights

Scores = Mapping[str, Score]

# The fields of a result that its weights record, by how each is stored.
_PLAIN = ("strategy", "beta", "kept", "reason", "pruned")
_SCORES = ("members", "strategies", "dev_members", "dev_strategies")
_CURVES = ("history", "front")

_UNTAUGHT = (
    "The teacher seems to have learned from the training text, and would pass its "
    "labels on. So the folds were tagged without it, and say nothing of the student. "
)
_NO_SCORE = "No score is given. Run `evaluate` on other text, or train with a dev set."
_UNCHECKED = (
    "No two members found entities of the same label, so none can check another. "
    "This is a plain majority, in which a member decides the labels that it alone has."
)
_FEW_ENTITIES = 100
_MOSTLY = 0.5
_COPY_SHARE = 0.75  # a member with less of a voice than this is named as a copy


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchResult:
    """Every score comes from text that the member or strategy was not fitted on.

    With no gold, every score is an estimate, and `estimates` is not empty. Where no
    text could give a fair score there are none, and the summary's cautions say why.
    """

    weights: Weights
    strategy: str  # the one that was asked for
    beta: float
    members: Scores = field(default_factory=dict)
    strategies: Scores = field(default_factory=dict)  # that one, and the baselines
    # The same, on the dev set alone. Empty without one.
    dev_members: Scores = field(default_factory=dict)
    dev_strategies: Scores = field(default_factory=dict)
    kept: str  # the name of a strategy or of a member
    reason: str
    summary: Summary = field(default_factory=Summary)  # the table and the verdict
    pruned: tuple[str, ...] = ()
    history: tuple[tuple[float, ...], ...] = ()  # each run's best fitness by generation
    front: tuple[tuple[float, float], ...] = ()  # NSGA-II's precision and recall
    # By member, and then by label.
    estimates: Mapping[str, Scores] = field(default_factory=dict)
    # Those that were given or inferred, by member. The weights keep no record of this.
    label_maps: MemberMaps = field(default_factory=dict)

    def recorded(self) -> "SearchResult":
        """With the record of it in its weights."""
        state: State = {name: getattr(self, name) for name in _PLAIN}
        state |= {name: _counts(getattr(self, name)) for name in _SCORES}
        for name in _CURVES:
            state[name] = [[round(x, 5) for x in row] for row in getattr(self, name)]
        state["summary"] = asdict(self.summary)
        if self.estimates:
            state["estimates"] = {k: _counts(v) for k, v in self.estimates.items()}
        return replace(self, weights=replace(self.weights, search=state))

    @classmethod
    def of(cls, weights: Weights) -> "SearchResult | None":
        """The search that made these weights, if they still carry its record."""
        state = weights.search
        try:
            found = {name: state[name] for name in _PLAIN}
            found |= {name: _from_counts(state[name]) for name in _SCORES}
            found |= {name: tuple(map(tuple, state[name])) for name in _CURVES}
            found["pruned"] = tuple(found["pruned"])
            found["summary"] = Summary.of(state.get("summary", {}))
            estimates = state.get("estimates", {})
            found["estimates"] = {k: _from_counts(v) for k, v in estimates.items()}
        except (KeyError, TypeError, AttributeError):
            return None
        return cls(weights=weights, **found)

    def table(self) -> list[list[str]]:
        """The summary's rows as they are shown, after a header."""
        measure = f"F{self.beta:g}"
        has_dev = bool(self.dev_members) and self.dev_members != self.members
        header = ["Held out", "", "P", "R", measure, *[f"Dev {measure}"] * has_dev]
        cells = [[*header, "95% interval", "New names"]]
        for row in self.summary.rows:
            dev = self.dev_members if row.kind == MEMBER else self.dev_strategies
            scores = [row.score, dev[row.name]] if has_dev else [row.score]
            rates = [row.score.precision, row.score.recall]
            rates += [each.f_beta(self.beta) for each in scores]
            *figures, low, high, new = (
                f"{100 * rate:.2f}"
                for rate in (*rates, *row.interval, row.new.f_beta(self.beta))
            )
            cells.append(
                [
                    row.name,
                    row.kind,
                    *figures,
                    f"{low} to {high}",
                    new if row.new.gold else "-",
                ]
            )
        return cells


def _counts(scores: Scores) -> State:
    return {name: asdict(each) for name, each in scores.items()}


def _from_counts(state: State) -> Scores:
    return {name: Score(**counts) for name, counts in state.items()}


# Sums round differently on several threads, and the weights would follow them.
@threadpool_limits.wrap(1)
def learn_vote(
    table: VoteTable,
    settings: SearchSettings | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    *,
    mapping: LabelMapping | None = None,
    unlabelled: VoteTable | None = None,
    threshold: float | None = None,
) -> SearchResult:
    """Map the members' labels, check for leakage, and search for weights.

    The same table, settings and seed give the same weights, at any job count.

    table: the members' votes. Under the strategy `no-gold` it may have no entities.
    mapping: which of the settings' label maps to complete. By default, none.
    unlabelled: the same members' votes on more text.
    threshold: the least confidence of an entity. It plays no part in the search.
    Returns the weights, with the scores of the members and of the strategies.
    """
    settings = settings or SearchSettings()
    settings.check_members(table.names)
    check_count("seed", seed, 0)
    make_strategy(settings.strategy, settings.parameters)
    train = table if table.dev_fold is None else table.select(~table.dev_sentences)
    if mapping is not None:
        settings = replace(settings, label_maps=mapping.maps(train, settings))
    if settings.strategy == NO_GOLD and not len(table.corpus.entities):
        whole = table if unlabelled is None else table.with_dev(unlabelled)
        result = _search_without_gold(whole, settings)
    else:
        result = _search_with_gold(table, unlabelled, settings, seed, progress)
    if threshold is not None and result.summary.rows:
        result = _cautioned(result, ["The scores leave out the threshold."])
    warn_of_lost_matches(table, result.weights)
    weights = replace(result.weights, keeps_scores=True).with_threshold(threshold)
    return replace(result, weights=weights, label_maps=settings.label_maps).recorded()


def _search_with_gold(
    table: VoteTable,
    unlabelled: VoteTable | None,
    settings: SearchSettings,
    seed: int,
    progress: Progress | None,
) -> SearchResult:
    fair = fair_part(table, settings)
    members, may_overrule = match_labels(table, settings), _may_overrule(settings)
    trusted = trusted_labels(table, members) if may_overrule else {}
    useful = {*trusted, *useful_rules(table, members)}
    prunable = [n for n in table.names if settings.may_prune(n) and n not in useful]
    settings = replace(settings, prune=prunable)
    if not (may_overrule and settings.fallback):
        fair = fair._replace(leader=None)
    if fair.table is None and settings.strategy != "majority":
        settings = replace(settings, strategy=NO_GOLD, parameters={})
    name, beta = settings.strategy, settings.beta
    strategy = make_strategy(name, settings.parameters)
    rule = strategy.rule or settings.rule
    labels, overlaps = gold_labels(table), overlaps_in([table.corpus.entities])
    electorate = Electorate(rule, labels, members, settings.min_votes, overlaps)
    problem = Problem(fair.table or table, electorate, beta, unlabelled)
    if fair.table is not None:
        result = _search(problem, table, fair, settings, seed, progress)
    else:
        weights = replace(strategy.weights(problem, seed), **_origin(table, electorate))
        reason = f"Kept {name}, which learns nothing from the gold."
        result = SearchResult(
            weights=weights, strategy=name, beta=beta, kept=name, reason=reason
        )
    weights = replace(result.weights, trusted=trusted)
    return _cautioned(replace(result, weights=weights), fair.cautions)


def _may_overrule(settings: SearchSettings) -> bool:
    """Whether the user wants the best vote, and not one that keeps to a rule."""
    strategy = make_strategy(settings.strategy, settings.parameters)
    return strategy.may_fall_back and (settings.min_votes or 1) == 1


def _cautioned(result: SearchResult, cautions: Sequence[str]) -> SearchResult:
    summary = replace(result.summary, cautions=[*cautions, *result.summary.cautions])
    return replace(result, summary=summary)


def _origin(table: VoteTable, electorate: Electorate) -> dict[str, Any]:
    """What weights record of the votes that they were learned from."""
    voting = (m for m in table.members if m.name in electorate.names)
    models = {member.name: member.model for member in voting if member.model}
    return {"table": table.fingerprint(), "models": models}


def _search(
    problem: Problem,
    whole: VoteTable,
    fair: FairPart,
    settings: SearchSettings,
    seed: int,
    progress: Progress | None,
) -> SearchResult:
    """whole: the table that the problem's is a part of."""
    table, everyone = problem.table, problem.electorate.names
    member_counts = dict(zip(everyone, problem.member_counts, strict=True))
    spans = {
        (n, MEMBER): s for n, s in zip(everyone, problem.member_spans, strict=True)
    }
    if settings.prune:
        problem = problem.without(needless_members(problem, settings.may_prune))
    fits = {
        name: cross_validate(make_strategy(name, {}), problem, seed)
        for name in BASELINES
        if name != settings.strategy
    }
    strategy = make_strategy(settings.strategy, settings.parameters)
    fits[settings.strategy] = asked = cross_validate(strategy, problem, seed, progress)
    if asked.runs[0].warning:
        warn(asked.runs[0].warning)
    found = {name: problem.held_out_entities(f.held_out) for name, f in fits.items()}
    floor = round(LOWEST_F / (1 + settings.beta**2), 4) * strategy.drops_unlikely
    calibration, found[settings.strategy] = _calibration(problem, asked.held_out, floor)
    counts = {name: problem.counts(entities) for name, entities in found.items()}

    kept, is_member, reason = choose(problem, settings, strategy, counts)
    if fair.leader in problem.electorate.names:
        kept, is_member = fair.leader, True
        reason = f"Kept {kept}: it has learned from this gold too, and is far ahead."
    tally: Tally
    if is_member:
        if settings.prune:
            needless = all_but(problem.electorate, kept, settings.may_prune)
            problem = problem.without(needless)
        tally = lone_member_tally(problem.electorate, kept)
        calibration, _ = _calibration(problem, [tally] * len(problem.parts), floor)
    else:
        tally = fits[kept].tally
        if kept != settings.strategy:
            calibration, _ = _calibration(problem, fits[kept].held_out, floor)

    voting, dev = problem.electorate.names, table.dev_sentences
    weights = Weights(
        tally,
        calibration,
        majority_labels=problem.electorate.other_labels,
        **_origin(whole, problem.electorate),
    )
    kinds = dict.fromkeys(found, "baseline") | {settings.strategy: "strategy"}
    spans |= {(name, kinds[name]): entities for name, entities in found.items()}
    unscored = _UNTAUGHT if table.is_untaught else fair.unscored
    scored, summary = dev | (not unscored), Summary()
    if scored.any():
        tokens = table.corpus.text.tokens_of(scored)
        spans = {key: each.within(tokens) for key, each in spans.items()}
        key = kept, MEMBER if is_member else kinds[kept]
        summary = summarise(whole, table.select(scored), spans, key, settings.beta)
    if unscored:
        advice = "These scores are on the dev set alone." if dev.any() else _NO_SCORE
        summary = replace(summary, cautions=[unscored + advice, *summary.cautions])
        reason = f"Kept {kept}."
    return SearchResult(
        weights=weights,
        strategy=settings.strategy,
        beta=settings.beta,
        members=_scores(member_counts, scored),
        strategies=_scores(counts, scored),
        dev_members=_scores(member_counts, dev),
        dev_strategies=_scores(counts, dev),
        kept=kept,
        reason=reason,
        summary=summary,
        pruned=tuple(name for name in everyone if name not in voting),
        history=tuple(run.history for run in asked.runs if run.history),
        front=asked.runs[0].front,
    )


def _scores(counts: Mapping[str, Ints], sentences: Mask) -> dict[str, Score]:
    if not sentences.any():
        return {}
    return {name: _score(each[sentences].sum(axis=0)) for name, each in counts.items()}


def _calibration(
    problem: Problem, held_out: Sequence[Tally], floor: float
) -> tuple[Calibration, Spans]:
    """Fitted on each part's entities, as elected by weights that did not see it.

    Returns it, and those of them that beat `O` and reach the floor.
    """
    corpus, parts = problem.table.corpus, []
    for part, tally in zip(problem.parts, held_out, strict=True):
        election = Election(tally, problem.candidates, corpus.text, by_threshold=True)
        found = election.entities
        used = part[problem.sentences[found.starts]] & ~found.touching(corpus.unknown)
        beats_o = election.margins[election.weakest] > 0
        parts.append([each[used] for each in (election.features, found.rows, beats_o)])
    features, rows, stays = map(np.concatenate, zip(*parts, strict=True))
    entities = Spans(problem.electorate.labels, rows)
    correct = among(entities.rows, problem.gold.rows)
    importance = problem.importance[problem.sentences[entities.starts]]
    takes_part = problem.electorate.knows.any(axis=1)
    credence = problem.credence(problem.importance)[takes_part].tolist()
    calibration = fit_calibration(
        features, entities, correct, importance, credence, problem.shift
    )
    stays &= calibration.probabilities(features, entities) >= floor
    return replace(calibration, floor=floor), Spans.concatenate([entities.take(stays)])


def _search_without_gold(table: VoteTable, settings: SearchSettings) -> SearchResult:
    members = match_each_other(table, settings)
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
    result = partial(SearchResult, strategy=NO_GOLD, beta=settings.beta)
    evidence = Evidence(table, electorate, settings.beta)
    if not (shared and len(evidence.candidates)):
        weights = Weights(majority_tally(replace(electorate, labels=tuple(known))))
        return result(weights=weights, kept="majority", reason=_UNCHECKED)

    agreement = Agreement(evidence)
    tally, right = rounded_tally(agreement.tally), agreement.probabilities
    held = Election(tally, evidence.candidates, table.corpus.text, by_threshold=True)
    rows, alike = held.weakest, np.ones(len(held.entities))
    calibration = fit_calibration(held.features, held.entities, right[rows], alike)
    winners = rows[held.margins[rows] > 0]
    own = np.array([right[winners].sum(), len(winners), right.sum()])
    totals, estimates = {}, {}
    for member, counts in zip(electorate.members, agreement.counts, strict=True):
        by_label = zip(electorate.labels, map(_score, counts), strict=True)
        estimates[member.name] = {k: v for k, v in by_label if k in member.labels}
        totals[member.name] = _score(counts.sum(axis=0))
    _warn_of_little_evidence(agreement, evidence)
    return result(
        weights=Weights(tally, calibration, majority_labels=others),
        members=totals,
        strategies={NO_GOLD: _score(own)},
        kept=NO_GOLD,
        reason=_reason(electorate, agreement, others),
        estimates=estimates,
    )


def _score(counts: Doubles | Ints) -> Score:
    return Score(*(round(count) for count in counts.tolist()))


def _any_overlap_of(labels: tuple[str, ...]) -> set[Overlap]:
    """A majority decides these labels, and a majority admits any."""
    return {
        (kind, *pair)
        for kind in KINDS
        for label in labels
        for pair in ((label, ""), ("", label))
    }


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
