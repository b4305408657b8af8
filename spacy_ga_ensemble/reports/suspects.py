"""The sentences whose gold is most likely wrong, each with its reason."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import expit

from spacy_ga_ensemble.core.arrays import owners_of
from spacy_ga_ensemble.core.differences import Entity
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.reports.mistakes import Mistake
from spacy_ga_ensemble.voting.trial import Trial

_MOST_REASONS = 3


@dataclass(frozen=True)
class Suspect:
    sentence: int
    score: float
    # Both are counted from the sentence's first token.
    gold: list[Entity]
    proposed: list[Entity]
    reason: str


def rank_suspects(trial: Trial, ranked: Sequence[Mistake]) -> list[Suspect]:
    """A sentence ranks as the first of its mistakes does."""
    text = trial.gold.text
    words, sentences = text.words.to_list(), owners_of(text.sentence_bounds).tolist()
    bounds = text.sentence_bounds.tolist()
    mistakes = defaultdict(list)
    for mistake in ranked:
        mistakes[sentences[mistake.start]].append(mistake)

    def by_sentence(spans: Spans) -> dict[int, list[Entity]]:
        found = defaultdict(list)
        for start, end, label in sorted(spans):
            if (number := sentences[start]) in mistakes:
                first, last = bounds[number : number + 2]
                found[number].append((start - first, min(end, last) - first, label))
        return found

    gold, proposed = map(
        by_sentence, (trial.gold.entities, trial.judged(trial.entities)[0])
    )
    return [
        Suspect(
            number,
            float(expit(own[0].suspicion)),
            gold[number],
            proposed[number],
            " ".join(_reason(mistake, words) for mistake in own[:_MOST_REASONS]),
        )
        for number, own in mistakes.items()
    ]


def _reason(mistake: Mistake, words: Sequence[str]) -> str:
    def listed(entities: Sequence[Entity]) -> str:
        named = (f"'{' '.join(words[a:b])}' as {label}" for a, b, label in entities)
        return " and ".join(named) or "no entity"

    sure = "" if mistake.confidence is None else f" ({mistake.confidence:.2f})"
    reason = (
        f"The ensemble has {listed(mistake.predicted)}{sure} where the gold has "
        f"{listed(mistake.gold)}."
    )
    if others := mistake.with_predicted + mistake.with_gold:
        reason += (
            f" Elsewhere, the gold agrees with the ensemble {mistake.with_predicted:,} "
            f"of {others:,} times."
        )
    return reason
