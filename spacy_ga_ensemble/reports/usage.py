"""How the gold data labels a phrase, wherever that phrase occurs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from spacy_ga_ensemble.core.arrays import owners_of
from spacy_ga_ensemble.core.differences import Entity
from spacy_ga_ensemble.core.text import LabelledText

Phrase = tuple[str, ...]
Labelling = tuple[Entity, ...]  # counted from a phrase's first token


def labelling(entities: Iterable[Entity], offset: int) -> Labelling:
    return tuple((start - offset, end - offset, x) for start, end, x in entities)


class Usage:
    """Counts for some ranges of `gold`'s tokens, which `others` add to."""

    def __init__(
        self,
        ranges: Collection[tuple[int, int]],
        gold: LabelledText,
        others: Sequence[LabelledText],
    ) -> None:
        self._words = words = gold.text.words.to_list()
        # Within a document, a headline's capitals make no other name.
        self._folded = folded = [word.casefold() for word in words]
        self._documents = documents = owners_of(gold.text.document_bounds).tolist()
        exact, loose = (
            {tuple(each[start:end]) for start, end in ranges}
            for each in (words, folded)
        )
        self._near = Counter(
            (documents[start], phrase, found)
            for start, phrase, found in _occurrences(loose, folded, gold)
        )
        self._own = Counter(
            (documents[start], phrase, found)
            for start, phrase, found in _occurrences(exact, words, gold)
        )
        self._everywhere = Counter(
            (phrase, found)
            for corpus in (gold, *others)
            for _, phrase, found in _occurrences(
                exact, corpus.text.words.to_list(), corpus
            )
        )

    def count(
        self, start: int, end: int, entities: Iterable[Entity]
    ) -> tuple[int, int]:
        """Places with these words and entities: in their document, and outside it."""
        document, found = self._documents[start], labelling(entities, start)
        phrase, folded = tuple(self._words[start:end]), tuple(self._folded[start:end])
        far = self._everywhere[phrase, found] - self._own[document, phrase, found]
        return self._near[document, folded, found], far


def _occurrences(
    phrases: Collection[Phrase], words: Sequence[str], corpus: LabelledText
) -> Iterator[tuple[int, Phrase, Labelling]]:
    """Wherever one is labelled, and is not part of a longer entity."""
    lengths = defaultdict(set)
    for phrase in phrases:
        lengths[phrase[0]].add(len(phrase))
    starting = {entity[0]: entity for entity in corpus.entities}
    inner = {i for start, end, _ in starting.values() for i in range(start + 1, end)}
    for start, word in enumerate(words):
        for length in () if start in inner else lengths.get(word, ()):
            end = start + length
            phrase = tuple(words[start:end])
            if phrase not in phrases or end > len(words) or end in inner:
                continue
            if not corpus.unknown[start:end].any():
                found = (starting[i] for i in range(start, end) if i in starting)
                yield start, phrase, labelling(found, start)
