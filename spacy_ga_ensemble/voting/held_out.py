"""Fitting a strategy on a vote table, and scoring it on sentences that it did not see.

Those held-out scores choose between a strategy and its simpler rivals, and find the
members that add nothing.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Mask
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.parallel import sent_once
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.voting.agreement import Agreement
from spacy_ga_ensemble.voting.calibration import new_text_shift
from spacy_ga_ensemble.voting.electorate import Electorate, Tally, WeightedTally
from spacy_ga_ensemble.voting.evidence import Evidence, f_measure
from spacy_ga_ensemble.voting.fitness import Contests
from spacy_ga_ensemble.voting.settings import SearchSettings
from spacy_ga_ensemble.voting.stackers import fit_span_stacker
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.weights import Weights

Progress = Callable[[int, int], None]  # called with the fits done, and their total

PARTS = 3
_MIN_BLOCKS = 150
_MAX_BLOCK_SENTENCES = 20
_MAX_DEV_SHARE = 2 / 3
_DEV_ENTITIES_FOR_HALF = 200

_SPLITS = 200
_CLEAR_SHARE = 0.9
_ENOUGH_ENTITIES = 1000  # on fewer, a member often looks dominant by chance
# All the dropped members together may cost this much F, or one entity if that is more.
_TOLERANCE = 0.001


@dataclass(frozen=True, eq=False)
class Problem(Evidence):
    """Evidence that is made ready for many fits, and split into parts to hold out."""

    unlabelled: VoteTable | None = None  # the same members' votes on more text
    _likeliest: dict[bytes, WeightedTally] = field(default_factory=dict, init=False)

    def without(self, names: Sequence[str]) -> "Problem":
        return replace(self, electorate=self.electorate.without(names))

    @cached_property
    def blocks(self) -> Ints:
        """Each sentence's block. Neighbours share names, so they stay together."""
        sentences = len(self.table.folds)
        size = min(max(sentences // _MIN_BLOCKS, 1), _MAX_BLOCK_SENTENCES)
        return np.arange(sentences, dtype=np.int32) // size

    @cached_property
    def importance(self) -> Doubles:
        """How much each sentence counts, up to 1.

        A dev set is usually the closest thing to the text that will be tagged, so it
        gets up to two thirds of the say, less when it is small, and never less than
        its size alone would give it.
        """
        dev = self.table.dev_sentences
        in_dev = int(dev[self.gold_sentences].sum())
        in_train = len(self.gold) - in_dev
        if not (in_dev and in_train):
            return np.ones(len(dev))
        share = min(in_dev / (in_dev + _DEV_ENTITIES_FOR_HALF), _MAX_DEV_SHARE)
        return np.where(dev, 1.0, min(in_dev / in_train * (1 - share) / share, 1.0))

    @property
    def shift(self) -> float:
        """`new_text_shift`, less the dev set's share: the saved members tagged that."""
        in_folds = ~self.table.dev_sentences[self.gold_sentences]
        share = np.average(in_folds, weights=self.importance[self.gold_sentences])
        return float(share) * new_text_shift(in_folds.sum())

    @cached_property
    def parts(self) -> list[Mask]:
        """Blocks are dealt out in turn, so that each part has some of every fold.

        Only blocks with gold entities move the deal on, lest a part get them all.
        """
        has_entities = np.zeros(self.blocks[-1] + 1, dtype=bool)
        has_entities[self.blocks[self.gold_sentences]] = True
        if has_entities.sum() < PARTS:
            raise EnsembleError(
                f"Too little gold data: {has_entities.sum()} sentences or passages "
                f"have entities, and scoring weights on held-out text needs {PARTS}."
            )
        dealt = (has_entities.cumsum() % PARTS)[self.blocks]
        return [dealt == part for part in range(PARTS)]

    @cached_property
    def agreement(self) -> Agreement:
        if self.unlabelled is None:
            return Agreement(self)
        return Agreement(replace(self, table=self.table.with_dev(self.unlabelled)))

    def likeliest(self, importance: Doubles) -> WeightedTally:
        """Where a GA starts. Kept, as each of its runs asks."""
        key = importance.tobytes()
        if key not in self._likeliest:
            self._likeliest[key] = self.agreement.moved(self, importance)
        return self._likeliest[key]

    @cached_property
    def contests(self) -> Contests:
        return Contests(self)

    def held_out_entities(self, tallies: Sequence[Tally]) -> Spans:
        """Each part's entities, by its own tally: one that was fitted without it."""
        found = []
        for part, tally in zip(self.parts, tallies, strict=True):
            margins = tally.margins(self.candidates, self.table.corpus.text)
            entities, _ = self.electorate.elect(self.candidates, margins)
            found.append(entities.take(part[self.sentences[entities.starts]]))
        return Spans.concatenate(found)


@dataclass(frozen=True, eq=False)
class Run:
    tally: Tally
    history: tuple[float, ...] = ()  # the best fitness so far, by generation
    front: tuple[tuple[float, float], ...] = ()  # precision and recall
    warning: str | None = None  # for the caller to give, as a worker's would be lost


class Strategy:
    """A way to weigh members. A subclass's arguments are what users can set."""

    rule: str | None = None  # the only vote rule that it works with
    uses_unlabelled = False  # whether it reads `Problem.agreement`
    is_costly = True  # worth sending to other processes
    runs = 1  # for `merge` to make one of
    # The standard errors by which a rival must lead, for the fallback to keep it.
    benefit_of_doubt = 0.0
    drops_unlikely = False  # whether its calibration gets a floor

    @property
    def may_fall_back(self) -> bool:
        """Whether a rival with a better F would serve the user as well."""
        return True

    def run(self, problem: Problem, importance: Doubles, rng: Generator) -> Run:
        """Fit on the sentences that have some `importance`."""
        raise NotImplementedError

    def merge(self, runs: list[Run]) -> Tally:
        return runs[0].tally

    def weights(self, problem: Problem, seed: int) -> Weights:
        """What `cross_validate` finds with this seed, without its held-out fits."""
        seeds = ([seed, 0, run] for run in range(self.runs))
        tally = self.merge([_run(self, problem, problem.importance, s) for s in seeds])
        return Weights(tally, majority_labels=problem.electorate.other_labels)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A strategy's fit on the whole table, and its fit without each part."""

    tally: Tally
    held_out: Sequence[Tally]
    runs: Sequence[Run]  # those that made `tally`


def cross_validate(
    strategy: Strategy, problem: Problem, seed: int, progress: Progress | None = None
) -> Fitted:
    """Several runs go to joblib, with the backend and jobs that the caller set."""
    parts, count = problem.parts, strategy.runs
    samples = [problem.importance, *(problem.importance * ~part for part in parts)]
    if strategy.is_costly:
        # Fill the caches here, or every task on another process fills its own.
        _ = problem.contests, problem.correct, problem.member_counts
        problem, samples = sent_once(problem), [*map(sent_once, samples)]
    jobs = [
        delayed(_run)(strategy, problem, sample, [seed, i, run])
        for i, sample in enumerate(samples)
        for run in range(count)
    ]
    runs = []
    for run in Parallel(None if strategy.is_costly else 1, return_as="generator")(jobs):
        runs.append(run)
        if progress:
            progress(len(runs), len(jobs))
    whole, *others = (
        strategy.merge(runs[first : first + count])
        for first in range(0, len(runs), count)
    )
    return Fitted(whole, others, runs[:count])


def _run(
    strategy: Strategy, problem: Problem, importance: Doubles, seed: list[int]
) -> Run:
    # As in `learn_vote`, whose limit does not reach other processes.
    with threadpool_limits(1) if strategy.is_costly else nullcontext():
        return strategy.run(problem, importance, np.random.default_rng(seed))


def choose(
    problem: Problem,
    settings: SearchSettings,
    strategy: Strategy,
    strategies: Mapping[str, Ints],
) -> tuple[str, bool, str]:
    """Keep the strategy that was asked for, or its best rival.

    strategies: the held-out counts of it and of the baselines, each (sentences, 3).
    Returns the name that is kept, whether it is a member's, and the reason.
    """
    asked, benefit_of_doubt = settings.strategy, strategy.benefit_of_doubt
    members = dict(zip(problem.electorate.names, problem.member_counts, strict=True))
    # A member alone would break the promise that `min_votes` makes.
    rivals = [(name, True) for name in members if (settings.min_votes or 1) == 1]
    rivals += [(name, False) for name in strategies if name != asked]
    counts = [(members if alone else strategies)[name] for name, alone in rivals]
    by_block = np.array([_by_block(c, problem) for c in (strategies[asked], *counts)])
    scores = problem.f_beta(by_block.sum(axis=1))
    own, best = scores[0], scores[1:].max()
    rival, is_member = rivals[scores[1:].argmax()]

    described = f"the member {rival} alone" if is_member else f"the baseline {rival}"
    figures = _figures(problem, strategies[asked], counts[scores[1:].argmax()])
    is_clear, noise = _uncertainty(by_block, problem.beta)
    verdict = f"{'beat' if own > best else 'did not beat'} {described}{figures}"
    if not (settings.fallback and strategy.may_fall_back):
        return asked, False, f"Kept {asked}, as asked. It {verdict}."
    # A member that beats even the plain votes leaves little to gain.
    dominates = is_member and is_clear
    if benefit_of_doubt:
        is_proven = dominates and by_block[0, :, 2].sum() >= _ENOUGH_ENTITIES
        is_kept = own > best if is_proven else best - own <= benefit_of_doubt * noise
        if is_kept and own <= best:
            verdict += ", but so small a gap may be chance"
    else:
        is_kept = own > best + noise * dominates
        if not is_kept and own > best:
            verdict += " by less than a standard error"
    if is_kept:
        return asked, False, f"Kept {asked}: it {verdict}."
    return rival, is_member, f"Kept {rival}, as a fallback: {asked} {verdict}."


def _figures(problem: Problem, own: Ints, rival: Ints) -> str:
    """Those of the printed table, although the choice weighs its sentences."""

    def against(sentences: Mask) -> str:
        scores = (problem.f_beta(c[sentences].sum(axis=0)) for c in (own, rival))
        return " against ".join(f"{100 * score:.2f}" for score in scores)

    dev = problem.table.dev_sentences
    figures = f"held-out F{problem.beta:g} {against(np.ones_like(dev))}"
    if dev.all() or not dev.any():
        return f" ({figures})"
    on_dev = f"dev F{problem.beta:g} {against(dev)}"
    return f", with the dev set counting extra ({on_dev}; {figures})"


def _by_block(counts: Ints, problem: Problem) -> Doubles:
    columns = [np.bincount(problem.blocks, problem.importance * c) for c in counts.T]
    return np.stack(columns, axis=1)


def _uncertainty(by_block: Doubles, beta: float) -> tuple[bool, float]:
    """Compare the contenders on many random halves of the text.

    by_block: (1 + rivals, blocks, 3), with the strategy's own counts first.
    Returns whether the top rival is nearly always on top of the rivals, and the
    standard error of the strategy's lead over it.
    """
    rng = np.random.default_rng(0)
    halves = rng.random((_SPLITS, by_block.shape[1])) < 1 / 2
    scores = f_measure(halves @ by_block, beta)
    picked = 1 + scores[1:].argmax(axis=0)
    top = 1 + f_measure(by_block[1:].sum(axis=1), beta).argmax()
    # Halves of a sample vary about it as much as samples vary about the truth.
    noise = (scores[0] - scores[top]).std()
    return bool((picked == top).mean() >= _CLEAR_SHARE), float(noise)


def needless_members(problem: Problem, may_go: Callable[[str], bool]) -> list[str]:
    """Drop members, weakest first, for as long as the held-out score holds.

    Each set of members is judged by a logistic stacker, which is quick and has none
    of a GA's randomness. It is refitted, so one of two copies goes for free.
    """
    electorate = replace(problem.electorate, rule="span", min_votes=None)
    importance = problem.importance

    def held_out_score(dropped: list[str]) -> float:
        rest = replace(problem, electorate=electorate.without(dropped))
        stackers = [
            fit_span_stacker(rest, importance * ~part, context=False)
            for part in rest.parts
        ]
        counts = rest.counts(rest.held_out_entities(stackers))
        return float(rest.f_beta(importance @ counts))

    counts = importance @ problem.member_counts
    tolerance = max(_TOLERANCE, 1 / counts[0, 2])
    ranks = np.argsort(problem.f_beta(counts), kind="stable")
    best = held_out_score([])
    dropped: list[str] = []
    # Halving groups, so that many needless members take few trials.
    waiting = [list(filter(may_go, (electorate.names[i] for i in ranks)))]
    while waiting:
        group = waiting.pop()
        if _can_spare(problem.electorate, dropped + group):
            score = held_out_score(dropped + group)
            if score >= best - tolerance:
                dropped, best = dropped + group, max(best, score)
                continue
        if half := len(group) // 2:
            waiting += [group[half:], group[:half]]
    return sorted(dropped)


def _can_spare(electorate: Electorate, names: list[str]) -> bool:
    """Whether the others still know every label, and can reach `min_votes`."""
    rest = electorate.without(names).members
    known = {label for member in rest for label in member.labels}
    enough = len(rest) >= (electorate.min_votes or 1)
    return enough and all(member.labels <= known for member in electorate.members)


def all_but(
    electorate: Electorate, kept: str, may_go: Callable[[str], bool]
) -> list[str]:
    """The members that can go, once one member alone decides."""
    dropped: list[str] = []
    for name in filter(may_go, electorate.names):
        if name != kept and _can_spare(electorate, [*dropped, name]):
            dropped.append(name)
    return dropped
