"""Tokenized text, with or without its entities, in the form that all arrays index."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, pairwise

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Mask, bounds_of, owners_of
from spacy_ga_ensemble.core.spans import Spans


@dataclass(frozen=True, eq=False)
class Strings:
    """One string for each token, with each distinct string stored once."""

    distinct: Sequence[str]
    ids: Ints

    @classmethod
    def from_list(cls, strings: Iterable[str]) -> "Strings":
        index: dict[str, int] = {}
        ids = [index.setdefault(string, len(index)) for string in strings]
        return cls(list(index), np.array(ids, dtype=np.int32))

    def to_list(self) -> list[str]:
        return [self.distinct[i] for i in self.ids.tolist()]

    def take(self, tokens: Mask | Ints | slice) -> "Strings":
        ids = self.ids[tokens]
        used = np.bincount(ids, minlength=len(self.distinct)) > 0
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        return Strings(list(compress(self.distinct, used.tolist())), renumbered[ids])


@dataclass(frozen=True, eq=False)
class Text:
    """Documents laid end to end, without their whitespace tokens.

    Both kinds of bounds are token offsets. No sentence is empty or crosses a
    document's end; a document may be empty.
    """

    words: Strings
    sentence_bounds: Ints
    document_bounds: Ints
    # "pos", "chunk", "zone" and "topic", where features ask for them
    annotations: Mapping[str, Strings] = field(default_factory=dict)

    @classmethod
    def from_documents(cls, documents: Sequence[Sequence[Sequence[str]]]) -> "Text":
        """Build from documents, each a list of sentences, each a list of words."""
        sentences = [sentence for document in documents for sentence in document]
        return cls(
            Strings.from_list(word for sentence in sentences for word in sentence),
            bounds_of([len(sentence) for sentence in sentences]),
            bounds_of([sum(map(len, document)) for document in documents]),
        )

    def __len__(self) -> int:
        return len(self.words.ids)

    @property
    def sentence_count(self) -> int:
        return len(self.sentence_bounds) - 1

    @property
    def document_count(self) -> int:
        return len(self.document_bounds) - 1

    def sentences(self) -> Iterator[str]:
        """Each one's words, joined as `names_of` joins a name's."""
        return map("".join, self.sentence_words())

    def sentence_words(self) -> list[list[str]]:
        words = self.words.to_list()
        return [words[a:b] for a, b in pairwise(self.sentence_bounds.tolist())]

    def tokens_of(self, sentences: Mask) -> Mask:
        return np.repeat(sentences, np.diff(self.sentence_bounds))

    def unbroken(self, spans: Spans) -> "Text":
        """The same text, without the sentence breaks that fall inside a span."""
        steps = np.zeros(len(self) + 2, dtype=np.int32)
        np.add.at(steps, spans.starts + 1, 1)
        np.add.at(steps, spans.ends, -1)
        outside = np.cumsum(steps)[self.sentence_bounds] == 0
        return replace(self, sentence_bounds=self.sentence_bounds[outside])

    def select(self, sentences: Mask) -> "Text":
        """The marked sentences, in their documents. Emptied documents go."""
        tokens = self.tokens_of(sentences)
        document_lengths = np.bincount(owners_of(self.document_bounds)[tokens])
        return Text(
            self.words.take(tokens),
            bounds_of(np.diff(self.sentence_bounds)[sentences]),
            bounds_of(document_lengths[document_lengths > 0]),
            {name: values.take(tokens) for name, values in self.annotations.items()},
        )

    def between(self, start: int, end: int) -> "Text":
        """`select` for the tokens of a run of sentences, in time for those alone."""

        def cut(bounds: Ints) -> Ints:
            first, last = bounds.searchsorted([start, end])
            inner = np.append(bounds[first:last], [start, end])
            return (np.unique(inner) - start).astype(np.int32)

        tokens = slice(start, end)
        return Text(
            self.words.take(tokens),
            cut(self.sentence_bounds),
            cut(self.document_bounds),
            {name: values.take(tokens) for name, values in self.annotations.items()},
        )


def names_of(spans: Spans, text: Text) -> list[str]:
    """Without spaces, since two corpora may split a name into different tokens."""
    words = text.words.to_list()
    return ["".join(words[start:end]) for start, end, _ in spans]


@dataclass(frozen=True, eq=False)
class LabelledText:
    """A text with its gold entities."""

    text: Text
    entities: Spans
    unknown: Mask  # tokens with no annotation: neither in an entity nor outside one

    @property
    def annotated_count(self) -> int:
        """The sentences with any annotation."""
        return len(np.unique(owners_of(self.text.sentence_bounds)[~self.unknown]))

    def select(self, sentences: Mask) -> "LabelledText":
        tokens = self.text.tokens_of(sentences)
        return LabelledText(
            self.text.select(sentences),
            self.entities.within(tokens),
            self.unknown[tokens],
        )
