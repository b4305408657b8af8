"""Where the ensemble and the gold data differ, with likely gold mistakes first."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from spacy_ga_ensemble.core.differences import Difference, Entity, differences
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.voting.trial import Trial

_SUREST = 0.995
_LIKELY_ODDS = 10
# Added to both counts of how a phrase is labelled elsewhere.
_SMOOTHING = 0.5

Phrase = tuple[str, ...]
Labelling = tuple[Entity, ...]  # counted from a phrase's first token


@dataclass(frozen=True)
class Mistake(Difference):
    """A difference, with the evidence on which side is at fault."""

    confidence: float | None = None  # the vote's, in its least sure prediction
    # How often the gold data elsewhere sides with the prediction, and with this gold.
    with_predicted: int = 0
    with_gold: int = 0
    suspicion: float = 0.0  # rough log odds that the gold is at fault
    count: int = 1  # of the places with the same words and the same mistake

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
    phrases = {m: tuple(words[m.start : m.end]) for m in _clusters(trial)}
    usage = _usage(set(phrases.values()), [trial.gold, *other_gold])
    assert candidates.scores is not None
    confidence = dict(zip(candidates, candidates.scores.tolist(), strict=True))
    judged = [
        (_judged(m, usage[phrase], confidence), phrase) for m, phrase in phrases.items()
    ]
    alike = defaultdict(list)
    for mistake, phrase in sorted(judged, key=lambda pair: -pair[0].suspicion):
        sides = (
            _labelling(x, mistake.start) for x in (mistake.gold, mistake.predicted)
        )
        alike[phrase, *sides].append(mistake)
    merged = (replace(group[0], count=len(group)) for group in alike.values())
    return sorted(merged, key=lambda mistake: not mistake.is_likely_gold_mistake)


def _clusters(trial: Trial) -> Iterator[Mistake]:
    for found in differences(trial.judged(trial.entities)[0], trial.gold.entities):
        yield Mistake(found.gold, found.predicted)


def _judged(
    mistake: Mistake,
    usage: Counter[Labelling],
    confidence: Mapping[Entity, float],
) -> Mistake:
    gold, predicted = mistake.gold, mistake.predicted
    with_predicted = usage[_labelling(predicted, mistake.start)]
    with_gold = max(usage[_labelling(gold, mistake.start)] - 1, 0)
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


def _labelling(entities: Iterable[Entity], offset: int) -> Labelling:
    return tuple((start - offset, end - offset, x) for start, end, x in entities)


def _usage(
    phrases: Collection[Phrase], corpora: Sequence[LabelledText]
) -> dict[Phrase, Counter[Labelling]]:
    """How the gold labels each phrase, wherever it is not part of a longer entity."""
    usage = {phrase: Counter[Labelling]() for phrase in phrases}
    lengths = defaultdict(set)
    for phrase in phrases:
        lengths[phrase[0]].add(len(phrase))
    for corpus in corpora:
        words = corpus.text.words.to_list()
        starting = {entity[0]: entity for entity in corpus.entities}
        inner = {
            i for start, end, _ in starting.values() for i in range(start + 1, end)
        }
        for start, word in enumerate(words):
            for length in () if start in inner else lengths.get(word, ()):
                end = start + length
                counts = usage.get(tuple(words[start:end]))
                if counts is None or end > len(words) or end in inner:
                    continue
                if not corpus.unknown[start:end].any():
                    found = (starting[i] for i in range(start, end) if i in starting)
                    counts[_labelling(found, start)] += 1
    return usage
