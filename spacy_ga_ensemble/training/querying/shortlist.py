"""The best few of an endless stream of sentences, none of them much like another."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from spacy_ga_ensemble.training.querying.disagreement import Dispute

Payload = TypeVar("Payload")

# Near-duplicates have this share of their words in common (the Jaccard index).
_ALIKE = 0.6
# Starting on a sentence costs an annotator as much as reading this many tokens.
_OVERHEAD = 5
# Each chosen sentence that settles a name leaves this share of its worth to others.
_REPEAT = 0.25
# Runners-up are kept, since a later sentence can knock out several chosen ones.
_KEPT, _BUFFERED, _LEAST_BUFFER = 2, 4, 2_000


class _Entry(NamedTuple):
    words: frozenset[int]
    length: int
    disputes: Sequence[Dispute]


class Shortlist(Generic[Payload]):
    """Ranks by disagreement per token. Memory grows with `count` alone."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._entries: list[tuple[_Entry, Payload]] = []
        self._least = -math.inf

    def wants(self, length: int, disputes: Sequence[Dispute]) -> bool:
        """False for a sentence that cannot be chosen, to save making its payload."""
        return _worth(_Entry(frozenset(), length, disputes), Counter()) > self._least

    def add(
        self,
        words: Sequence[int],
        length: int,
        disputes: Sequence[Dispute],
        payload: Payload,
    ) -> None:
        """`words` are the keys by which near-duplicates are known; at least one."""
        self._entries.append((_Entry(frozenset(words), length, disputes), payload))
        if len(self._entries) >= max(_BUFFERED * self._count, _LEAST_BUFFER):
            ranked = self._ranked(_KEPT * self._count)
            self._entries = [self._entries[place] for place in sorted(ranked)]
            if len(ranked) == _KEPT * self._count:
                self._least = min(ranked.values())

    def best(self) -> list[Payload]:
        return [self._entries[place][1] for place in self._ranked(self._count)]

    def _ranked(self, count: int) -> dict[int, float]:
        """The places of a greedy choice, best first, with their worth when chosen."""
        entries = [entry for entry, _ in self._entries]
        settled: Counter[tuple[str, ...]] = Counter()
        distinct = _DistinctSets(entry.words for entry in entries)
        queue = [(-_worth(entry, settled), i) for i, entry in enumerate(entries)]
        heapq.heapify(queue)
        chosen: dict[int, float] = {}
        while queue and len(chosen) < count:
            earlier, place = heapq.heappop(queue)
            worth = _worth(entries[place], settled)
            if worth < -earlier:
                heapq.heappush(queue, (-worth, place))
            elif distinct.admit(entries[place].words):
                chosen[place] = worth
                settled.update({dispute.words for dispute in entries[place].disputes})
        return chosen


def _worth(entry: _Entry, settled: Counter[tuple[str, ...]]) -> float:
    total = sum(d.weight * _REPEAT ** settled[d.words] for d in entry.disputes)
    return total / (entry.length + _OVERHEAD)


class _DistinctSets:
    """Alike sets must share one of their rarest words, so only those are indexed."""

    def __init__(self, everything: Iterable[frozenset[int]]) -> None:
        self._counts = Counter(word for words in everything for word in words)
        self._by_word: dict[int, list[frozenset[int]]] = defaultdict(list)

    def admit(self, words: frozenset[int]) -> bool:
        ordered = sorted(words, key=lambda word: (self._counts[word], word))
        rarest = ordered[: len(words) - math.floor(_ALIKE * len(words)) + 1]
        for other in {other for word in rarest for other in self._by_word[word]}:
            if len(words & other) >= _ALIKE * len(words | other):
                return False
        for word in rarest:
            self._by_word[word].append(words)
        return True
