"""Choosing between a strategy and its simpler rivals, by their held-out scores."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints
from spacy_ga_ensemble.evolution.strategy import Problem
from spacy_ga_ensemble.voting.evidence import f_measure

_SPLITS = 200
_CLEAR_SHARE = 0.9
_ENOUGH_ENTITIES = 1000  # on fewer, a member often looks dominant by chance


@dataclass(frozen=True)
class Choice:
    name: str
    is_member: bool
    reason: str


def choose(
    asked: str,
    strategies: Mapping[str, Ints],
    members: Mapping[str, Ints],
    problem: Problem,
    importance: Doubles,
    *,
    fallback: bool,
    benefit_of_doubt: float,
) -> Choice:
    """Keep `asked`, or its best rival. Counts are (sentences, 3)."""
    rivals = [(name, True) for name in members]
    rivals += [(name, False) for name in strategies if name != asked]
    counts = [(members if alone else strategies)[name] for name, alone in rivals]
    by_block = np.array(
        [_by_block(each, problem, importance) for each in (strategies[asked], *counts)]
    )
    scores = f_measure(by_block.sum(axis=1), problem.beta)
    own, best = scores[0], scores[1:].max()
    rival, is_member = rivals[scores[1:].argmax()]

    described = f"the member {rival} alone" if is_member else f"the baseline {rival}"
    figures = f"held-out F{problem.beta:g} {100 * own:.2f} against {100 * best:.2f}"
    if problem.evidence.table.dev_fold is not None:
        figures += ", with the dev set counting extra"
    is_clear, noise = _uncertainty(by_block, problem.beta)
    verdict = f"{'beat' if own > best else 'did not beat'} {described} ({figures})"
    if not fallback:
        return Choice(asked, False, f"Kept {asked}, as asked. It {verdict}.")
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
            verdict += f" by less than the standard error, {100 * noise:.2f}"
    if is_kept:
        return Choice(asked, False, f"Kept {asked}: it {verdict}.")
    return Choice(rival, is_member, f"Kept {rival}, as a fallback: {asked} {verdict}.")


def _by_block(counts: Ints, problem: Problem, importance: Doubles) -> Doubles:
    return np.stack([np.bincount(problem.blocks, importance * c) for c in counts.T], 1)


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
