"""Where the ensemble and the gold data differ, with likely gold mistakes first."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spacy_ga_ensemble.core.arrays import owners_of
from spacy_ga_ensemble.core.spans import OUTSIDE, Spans
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.reports.trial import Trial

KINDS = ("wrong label", "wrong boundary", "missed", "spurious")
_SUREST = 0.995
_LIKELY_ODDS = 10
# Added to both counts of how a phrase is labelled elsewhere.
_SMOOTHING = 0.5

Entity = tuple[int, int, str]
Phrase = tuple[str, ...]
Usage = Mapping[Phrase, Counter[str]]


@dataclass(frozen=True)
class Mistake:
    """Gold and predicted entities that overlap, of which none is on both sides."""

    gold: tuple[Entity, ...]
    predicted: tuple[Entity, ...]
    confidence: float | None = None  # the vote's, in its least sure prediction
    # How often the gold data elsewhere sides with the prediction, and with this gold.
    with_predicted: int = 0
    with_gold: int = 0
    suspicion: float = 0.0  # rough log odds that the gold is at fault
    count: int = 1  # of the places with the same words and the same mistake

    @property
    def start(self) -> int:
        return min(start for start, _, _ in self.gold + self.predicted)

    @property
    def end(self) -> int:
        return max(end for _, end, _ in self.gold + self.predicted)

    @property
    def kind(self) -> str:
        if not (self.gold and self.predicted):
            return "missed" if self.gold else "spurious"
        same = [e[:2] for e in self.gold] == [e[:2] for e in self.predicted]
        return "wrong label" if same else "wrong boundary"

    @property
    def is_likely_gold_mistake(self) -> bool:
        is_sure = self.suspicion >= math.log(_LIKELY_ODDS)
        return is_sure and self.with_predicted >= self.with_gold


def find_mistakes(
    trial: Trial, candidates: Spans, other_gold: Sequence[LabelledText] = ()
) -> list[Mistake]:
    """The gold is suspect where the vote is sure and the gold contradicts itself.

    `candidates` carry the vote's confidence, in rejected entities too.
    """
    words = trial.text.words.to_list()
    mistakes = list(_clusters(trial))
    phrases = {tuple(words[s:e]) for m in mistakes for s, e, _ in m.gold + m.predicted}
    usage = _usage(phrases, [trial.gold, *other_gold])
    assert candidates.scores is not None
    confidence = dict(zip(candidates, candidates.scores.tolist(), strict=True))
    judged = [_judged(mistake, words, usage, confidence) for mistake in mistakes]
    alike = defaultdict(list)
    for mistake in sorted(judged, key=lambda mistake: -mistake.suspicion):
        sides = mistake.gold, mistake.predicted
        key = tuple(tuple((*words[s:e], label) for s, e, label in x) for x in sides)
        alike[key].append(mistake)
    return [replace(group[0], count=len(group)) for group in alike.values()]


def _clusters(trial: Trial) -> Iterator[Mistake]:
    predicted, gold = set(trial.judged(trial.entities)[0]), set(trial.gold.entities)
    groups: list[list[Entity]] = []
    reach = 0
    for entity in sorted(predicted ^ gold):
        if entity[0] >= reach:
            groups.append([])
        groups[-1].append(entity)
        reach = max(reach, entity[1])
    for group in groups:
        missed = tuple(entity for entity in group if entity in gold)
        yield Mistake(missed, tuple(entity for entity in group if entity not in gold))


def _judged(
    mistake: Mistake, words: list[str], usage: Usage, confidence: Mapping[Entity, float]
) -> Mistake:
    def times(entities: tuple[Entity, ...], label: str | None = None) -> int:
        return min(usage[tuple(words[s:e])][label or own] for s, e, own in entities)

    gold, predicted = mistake.gold, mistake.predicted
    with_predicted = times(predicted) if predicted else times(gold, OUTSIDE)
    with_gold = max((times(gold) if gold else times(predicted, OUTSIDE)) - 1, 0)
    known = None
    if not predicted:
        # Members miss new names all the time, so their silence alone proves nothing.
        sure = (1 - confidence.get(gold[0], 0.0)) / 2
    elif all(entity in confidence for entity in predicted):
        sure = known = min(confidence[entity] for entity in predicted)
    else:
        sure = 0.5  # a rule made this entity, and not the vote
    sure = min(max(sure, 1 - _SUREST), _SUREST)
    odds = sure / (1 - sure) * (with_predicted + _SMOOTHING) / (with_gold + _SMOOTHING)
    return Mistake(gold, predicted, known, with_predicted, with_gold, math.log(odds))


def _usage(phrases: Collection[Phrase], corpora: Sequence[LabelledText]) -> Usage:
    """How often each phrase is an entity of each label, or wholly outside any."""
    usage: dict[Phrase, Counter[str]] = {phrase: Counter() for phrase in phrases}
    lengths = defaultdict(set)
    for phrase in phrases:
        lengths[phrase[0]].add(len(phrase))
    for corpus in corpora:
        words = corpus.text.words.to_list()
        is_outside = ~corpus.unknown
        for start, end, label in corpus.entities:
            is_outside[start:end] = False
            if (phrase := tuple(words[start:end])) in usage:
                usage[phrase][label] += 1
        # Tokens share a run when only outside tokens of one sentence lie between them.
        runs = (
            np.cumsum(~is_outside) + owners_of(corpus.text.sentence_bounds)
        ).tolist()
        for start in is_outside.nonzero()[0].tolist():
            for length in lengths.get(words[start], ()):
                end = start + length
                is_free = end <= len(words) and runs[end - 1] == runs[start]
                if is_free and (phrase := tuple(words[start:end])) in usage:
                    usage[phrase][OUTSIDE] += 1
    return usage
