"""Scoring strategies on sentences that they were not fitted on."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Mask
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.sending import sent_once
from spacy_ga_ensemble.evolution.strategy import Problem, Run, Strategy
from spacy_ga_ensemble.voting.evidence import Evidence
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.tally import Tally

Progress = Callable[[int, int], None]  # called with the fits done, and their total

PARTS = 3
_MIN_BLOCKS = 150
_MAX_BLOCK_SENTENCES = 20
_MAX_DEV_SHARE = 2 / 3
_DEV_ENTITIES_FOR_HALF = 200


def blocks_of(table: VoteTable) -> Ints:
    """The block of each sentence. Neighbours share names, so they stay together."""
    sentences = len(table.folds)
    size = min(max(sentences // _MIN_BLOCKS, 1), _MAX_BLOCK_SENTENCES)
    return np.arange(sentences, dtype=np.int32) // size


def importance_of(evidence: Evidence) -> Doubles:
    """How much each sentence counts, up to 1.

    A dev set is usually the closest thing to the text that will be tagged, so it
    gets up to two thirds of the say, less when it is small, and never less than its
    size alone would give it.
    """
    dev = evidence.table.dev_sentences
    in_dev = int(dev[evidence.sentences[evidence.gold.starts]].sum())
    in_train = len(evidence.gold) - in_dev
    if not (in_dev and in_train):
        return np.ones(len(dev))
    share = min(in_dev / (in_dev + _DEV_ENTITIES_FOR_HALF), _MAX_DEV_SHARE)
    return np.where(dev, 1.0, min(in_dev / in_train * (1 - share) / share, 1.0))


def parts_of(problem: Problem) -> list[Mask]:
    """Blocks are dealt out in turn, so that each part has some of every fold.

    Only blocks with gold entities move the deal on, lest a part get them all.
    """
    evidence = problem.evidence
    has_entities = np.zeros(problem.blocks[-1] + 1, dtype=bool)
    has_entities[problem.blocks[evidence.sentences[evidence.gold.starts]]] = True
    if has_entities.sum() < PARTS:
        raise EnsembleError(
            f"Too little gold data: {has_entities.sum()} sentences or passages have "
            f"entities, and scoring weights on held-out text needs {PARTS}."
        )
    dealt = (has_entities.cumsum() % PARTS)[problem.blocks]
    return [dealt == part for part in range(PARTS)]


@dataclass(frozen=True, eq=False)
class Fitted:
    """A strategy's fit on the whole table, and its fit without each part."""

    tally: Tally
    held_out: Sequence[tuple[Mask, Tally]]
    runs: Sequence[Run] = ()  # those that made `tally`

    def counts(self, evidence: Evidence) -> Ints:
        """(sentences, 3), each from the fit that did not see the sentence."""
        candidates, text = evidence.candidates, evidence.table.corpus.text
        counts = np.zeros((text.sentence_count, 3), dtype=np.int32)
        for part, tally in self.held_out:
            margins = tally.margins(candidates, text)
            entities, _ = evidence.electorate.elect(candidates, margins)
            counts[part] = evidence.counts(entities)[part]
        return counts


def cross_validate(
    strategy: Strategy,
    problem: Problem,
    importance: Doubles,
    seed: int,
    progress: Progress | None = None,
) -> Fitted:
    """Several runs go to joblib, with the backend and jobs that the caller set."""
    parts = parts_of(problem)
    samples = [importance, *(importance * ~part for part in parts)]
    count = strategy.run_count
    if strategy.is_costly:
        problem.prepare()
        problem, samples = sent_once(problem), [*map(sent_once, samples)]
    jobs = [
        delayed(_run)(strategy, problem, sample, [seed, i, run])
        for i, sample in enumerate(samples)
        for run in range(count)
    ]
    parallel = Parallel(None if strategy.is_costly else 1, return_as="generator")
    runs = []
    for run in parallel(jobs):
        runs.append(run)
        if progress:
            progress(len(runs), len(jobs))
    whole, *others = (
        strategy.merge(runs[first : first + count])
        for first in range(0, len(runs), count)
    )
    return Fitted(whole, list(zip(parts, others, strict=True)), runs[:count])


def _run(
    strategy: Strategy, problem: Problem, importance: Doubles, seed: list[int]
) -> Run:
    # As in `search`, whose limit does not reach other processes.
    with threadpool_limits(1) if strategy.is_costly else nullcontext():
        return strategy.run(problem, importance, np.random.default_rng(seed))
