"""How much a committee's members disagree about each sentence."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from spacy_ga_ensemble.core.arrays import owners_of
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import Text

# Doubt that the members share counts for this much of a disagreement between them.
_SHARED_DOUBT = 0.25


class Dispute(NamedTuple):
    """An entity that some member proposed."""

    words: tuple[str, ...]  # case-folded
    split: float  # 1 if half the members proposed it, and 0 if all did
    doubt: float  # the same, of their mean confidence in it

    @property
    def weight(self) -> float:
        return self.split + _SHARED_DOUBT * self.doubt


def disputes(members: Sequence[Spans], text: Text) -> list[list[Dispute]]:
    """For each sentence. A member abstains on a label that is not among its own."""
    proposals: dict[tuple[int, int, str], list[float]] = defaultdict(list)
    voters: dict[str, int] = defaultdict(int)
    for spans in members:
        scores = [1.0] * len(spans) if spans.scores is None else spans.scores.tolist()
        for span, confidence in dict(zip(spans, scores, strict=True)).items():
            proposals[span].append(min(max(confidence, 0.0), 1.0))
        for label in spans.labels:
            voters[label] += 1
    sentences, words = owners_of(text.sentence_bounds).tolist(), text.words.to_list()
    found: list[list[Dispute]] = [[] for _ in range(text.sentence_count)]
    for (start, end, label), confidences in proposals.items():
        shares = len(confidences) / voters[label], sum(confidences) / voters[label]
        name = tuple(word.casefold() for word in words[start:end])
        found[sentences[start]].append(
            Dispute(name, *(4 * s * (1 - s) for s in shares))
        )
    return found
