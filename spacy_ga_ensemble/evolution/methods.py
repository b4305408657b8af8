"""The ways of combining members, each fitted on a vote table."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from joblib import Parallel, delayed

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.core.errors import EnsembleWarning
from spacy_ga_ensemble.core.sending import sent_once
from spacy_ga_ensemble.evolution.held_out import blocks_of, importance_of
from spacy_ga_ensemble.evolution.settings import SearchSettings
from spacy_ga_ensemble.evolution.strategy import Problem, Strategy, make_strategy
from spacy_ga_ensemble.voting.electorate import Electorate
from spacy_ga_ensemble.voting.evidence import Evidence, f_measure
from spacy_ga_ensemble.voting.label_sets import gold_labels, match_labels
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.weights import Weights


@dataclass(frozen=True)
class Method:
    strategy: str
    rule: str
    kind: str
    title: str
    is_repeated: bool = False  # run with several seeds, for the ANOVA

    @property
    def name(self) -> str:
        return f"{self.strategy}/{self.rule}"


METHODS = (
    Method("majority", "token", "baseline", "Baseline 1: majority"),
    Method("f1", "token", "baseline", "Baseline 2: by F1"),
    Method("class-f1", "token", "baseline", "Baseline 3: by class F1"),
    Method("majority", "span", "baseline", "Baseline 1: majority"),
    Method("f1", "span", "baseline", "Baseline 2: by F1"),
    Method("class-f1", "span", "baseline", "Baseline 3: by class F1"),
    Method("svm", "token", "stacking", "Stacking: SVM"),
    Method("logistic", "span", "stacking", "Stacking: logistic"),
    Method("ekbal-saha", "token", "ga", "Ekbal & Saha's GA", is_repeated=True),
    Method("ekbal-saha", "span", "ga", "Ekbal & Saha's GA"),
    Method("ga", "token", "ga", "Default GA"),
    Method("ga", "span", "ga", "Default GA", is_repeated=True),
)


class Combiner:
    """Fits every method alike: for F1, with no fallback, pruning or threshold."""

    def __init__(self, table: VoteTable, settings: SearchSettings) -> None:
        self.table = table
        self.settings = settings
        with warnings.catch_warnings():
            # Training has already given the warnings about these labels.
            warnings.simplefilter("ignore", EnsembleWarning)
            self.voters = match_labels(
                table, settings.label_maps, settings.other_labels
            )
        self._problems: dict[str, Problem] = {}

    def of(self, table: VoteTable) -> "Combiner":
        """The same settings, on other text or with fewer members."""
        label_maps = {v.name: v.label_map for v in self.voters if v.name in table.names}
        return Combiner(table, replace(self.settings, label_maps=label_maps))

    @cached_property
    def held_out_f1(self) -> dict[str, float]:
        """By member, best first. A dev set counts as much as it does for weights."""
        evidence = self._problem("span").evidence
        f1 = f_measure(importance_of(evidence) @ evidence.member_counts).tolist()
        ranked = sorted(
            zip(evidence.electorate.names, f1, strict=True), key=lambda x: -x[1]
        )
        return dict(ranked)

    @property
    def own_method(self) -> Method:
        """The one that the ensemble was asked to use."""
        name = self.settings.strategy
        rule = self._strategy(name).rule or self.settings.rule
        listed = (m for m in METHODS if (m.strategy, m.rule) == (name, rule))
        return next(listed, Method(name, rule, "ga", name))

    def fit(self, method: Method, seed: int) -> Weights:
        return _fit(*self._task(method), seed)

    def fit_each(self, fits: Sequence[tuple[Method, int]]) -> Iterator[Weights]:
        """Each method with its seed, in order, wherever joblib has been told to run."""
        tasks = []
        for method, seed in fits:
            strategy, problem, importance = self._task(method)
            tasks.append(delayed(_fit)(strategy, sent_once(problem), importance, seed))
        yield from Parallel(return_as="generator")(tasks)

    def _task(self, method: Method) -> tuple[Strategy, Problem, Doubles]:
        problem = self._problem(method.rule)
        return self._strategy(method.strategy), problem, importance_of(problem.evidence)

    def _strategy(self, name: str) -> Strategy:
        is_own = name == self.settings.strategy
        return make_strategy(name, self.settings.parameters if is_own else {})

    def _problem(self, rule: str) -> Problem:
        if rule not in self._problems:
            electorate = Electorate(rule, gold_labels(self.table), self.voters)
            evidence = Evidence(self.table, electorate)
            self._problems[rule] = Problem(evidence, 1.0, blocks_of(self.table))
        return self._problems[rule]


def _fit(
    strategy: Strategy, problem: Problem, importance: Doubles, seed: int
) -> Weights:
    """The weights that `search` finds with this seed, without its held-out fits."""
    runs = [
        strategy.run(problem, importance, np.random.default_rng([seed, 0, run]))
        for run in range(strategy.run_count)
    ]
    electorate = problem.evidence.electorate
    known = {label for member in electorate.members for label in member.labels}
    others = tuple(sorted(known - set(electorate.labels)))
    return Weights(strategy.merge(runs), majority_labels=others)
