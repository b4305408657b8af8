"""The baseline weightings of Ekbal & Saha (2011), section 6.2."""

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Keys
from spacy_ga_ensemble.voting.electorate import Electorate
from spacy_ga_ensemble.voting.evidence import Evidence, f_measure
from spacy_ga_ensemble.voting.tally import (
    SCORE_WEIGHT,
    WeightedTally,
    genes_of,
    majority_tally,
)

_FILLER_WEIGHT = 0.001


def majority_genes(evidence: Evidence, importance: Doubles) -> Doubles:
    """Baseline 1: equal weights."""
    return majority_tally(evidence.electorate).genes


def f1_genes(evidence: Evidence, importance: Doubles) -> Doubles:
    """Baseline 2: each member's F1, averaged over the folds."""
    counts = importance_by_fold(evidence, importance) @ evidence.member_counts
    return genes_of(evidence.electorate, _mean_f1(counts.swapaxes(0, 1))[:, None])


def class_f1_genes(evidence: Evidence, importance: Doubles) -> Doubles:
    """Baseline 3: each member's F1 on each class, averaged over the folds."""
    folds = importance_by_fold(evidence, importance)
    counts = np.array([_class_counts(evidence, fold) for fold in folds])
    return genes_of(evidence.electorate, _mean_f1(counts))


BASELINES = {"majority": majority_genes, "f1": f1_genes, "class-f1": class_f1_genes}


def lone_member_tally(electorate: Electorate, name: str) -> WeightedTally:
    """One member decides. The others only fill in the labels that it lacks."""
    lone = electorate.names.index(name)
    genes = genes_of(electorate, np.append(~electorate.knows[lone] * _FILLER_WEIGHT, 0))
    genes[lone, :SCORE_WEIGHT] = 1
    return WeightedTally(electorate, genes)


def importance_by_fold(evidence: Evidence, importance: Doubles) -> Doubles:
    """(folds, sentences): the importance of each fold's own sentences."""
    folds = evidence.table.folds
    return (folds == np.unique(folds[importance > 0])[:, None]) * importance


def _mean_f1(counts: Doubles) -> Doubles:
    """The mean over the first axis, of the folds that have something to score."""
    scored = (counts[..., 1:].sum(axis=-1) > 0).sum(axis=0)
    return f_measure(counts).sum(axis=0) / np.maximum(scored, 1)


def _class_counts(evidence: Evidence, importance: Doubles) -> Doubles:
    """(members, classes + 1, 3): correct, predicted and gold, with `O` last.

    `O` is scored on every token under the token rule, and on the proposed extents
    under the span rule.
    """
    candidates, gold = evidence.candidates, evidence.gold_classes
    size = len(gold.labels)
    weights = evidence.candidate_importance(importance)
    gold_weights = importance[evidence.sentences[gold.starts]]
    counts = np.zeros((len(evidence.electorate.members), size + 1, 3))
    counts[:, :size, 2] = np.bincount(gold.label_ids, gold_weights, size)

    extents, gold_extents = _extents(candidates.rows), _extents(gold.rows)
    is_entity = (
        np.append(gold_extents, -1)[gold_extents.searchsorted(extents)] == extents
    )
    if evidence.electorate.rule == "token":
        total = importance[evidence.sentences][~evidence.table.corpus.unknown].sum()
        outside = total - gold_weights.sum()
    else:
        distinct = np.diff(extents, prepend=-1) > 0
        total = weights[distinct].sum()
        outside = (weights * ~is_entity)[distinct].sum()
    # Each member's correct votes, all its votes, and its votes where the gold is `O`.
    kinds = np.stack([evidence.correct, np.ones(len(weights)), ~is_entity], 1)
    found = np.zeros((len(counts), size, 3))
    for voted in range(size):
        rows = ((candidates.classes == voted) & (weights > 0)).nonzero()[0]
        voters = candidates.choices[rows] == voted
        found[:, voted] = voters.T @ (kinds[rows] * weights[rows, None])
    counts[:, :size, :2] = found[..., :2]
    _, votes, false_alarms = found.sum(axis=1).T
    counts[:, size, 0] = outside - false_alarms
    counts[:, size, 1] = total - votes
    counts[:, size, 2] = outside
    return np.maximum(counts, 0)


def _extents(rows: Ints) -> Keys:
    return rows[:, 0].astype(np.int64) << 32 | rows[:, 1]
