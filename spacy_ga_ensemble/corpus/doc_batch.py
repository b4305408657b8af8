"""Docs as one batch, with their sentences."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ENT_IOB, ENT_TYPE, ORTH, SENT_START, SPACY
from spacy.tokens import Doc, Span

from spacy_ga_ensemble.core.arrays import Ints, Keys, Mask, bounds_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.hashing import number_keys
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.tags import IOB_BEGIN, IOB_INSIDE, IOB_OUTSIDE
from spacy_ga_ensemble.core.text import Strings, Text
from spacy_ga_ensemble.corpus.rough_text import END_MARKS, marks_of, readings_of

_WORD, _INITIALS, _END_MARK, _CLOSER, _QUOTE, SPACE, _LINE_BREAK, _BLANK_LINE = range(8)

_ATTRIBUTES = [ORTH, SPACY, SENT_START]
# Columns of `DocBatch.places`.
TOKEN, START_CHAR, END_CHAR = range(3)

# Enough to spread the cost of a call, and few enough to bound memory.
_BATCH_TOKENS = 20_000
_CHUNK_CHARACTERS, _CHUNK_TEXTS = 90_000, 1_000

Item = TypeVar("Item")


def roles_of(words: Sequence[str]) -> Ints:
    """Each word's part in ending a sentence. Whitespace is from `SPACE` up."""
    roles = [_WORD if word[2:].isalpha() else _role_of(word) for word in words]
    return np.array(roles, dtype=np.int32)


@lru_cache(maxsize=1024)
def _role_of(word: str) -> int:
    if word.isspace():
        breaks = len(f"{word}.".splitlines()) - 1
        if breaks > 1 or "\u2029" in word:
            return _BLANK_LINE
        return _LINE_BREAK if breaks else SPACE
    # Not every tokenizer keeps the full stop on `Dr.`, `St.` or `J.`.
    if len(word) <= 2 and word.isalpha() and word.istitle():
        return _INITIALS
    if not word.strip(END_MARKS):
        return _END_MARK
    if len(word) == 1 and unicodedata.category(word) == "Pe":
        return _CLOSER
    return _QUOTE if word in "\"'“”‘’«»‹›" else _WORD


@compiled
def guess_starts(
    roles: Ints,
    space_after: Keys,
    first: int,
    end: int,
    split_lines: bool,
    starts: Keys,
) -> None:
    """In one Doc: after end punctuation and what closes with it, and a blank line."""
    breaking = _LINE_BREAK if split_lines else _BLANK_LINE
    ended = broken = has_word = spaced = False
    for token in range(first, end):
        role, starts[token] = roles[token], 1 if token == first else -1
        if role >= SPACE:
            broken |= role >= breaking
            spaced = True
            continue
        # The same mark opens and closes quotes; a closing one has no space before.
        trails = _END_MARK <= role <= _CLOSER or (role == _QUOTE and not spaced)
        if broken or (ended and not trails):
            if has_word:
                starts[token] = 1
            ended = broken = False
        abbreviates = has_word and not spaced and roles[token - 1] == _INITIALS
        ended |= role == _END_MARK and not abbreviates
        has_word, spaced = True, space_after[token] != 0


class DocBatch(Batch):
    """Some Docs laid end to end without their whitespace tokens, and the way back.

    A Doc's own sentence boundaries are kept, and guessed where it has none. Given
    `kept_marks`, all other marks count as whitespace, and layout ends sentences too.
    """

    def __init__(
        self,
        docs: Sequence[Doc],
        split_lines: bool = False,
        kept_marks: Collection[str] | None = None,
    ) -> None:
        self._attributes, self._lengths = _attributes_of(docs), list(map(len, docs))
        self.doc_bounds = bounds_of(self._lengths)
        orths, spaces, starts = self._attributes.view(np.int64).T.copy()
        ids, firsts = number_keys(orths)
        cuts = firsts.searchsorted(self.doc_bounds).tolist()
        words = _words(docs, orths.view(np.uint64)[firsts].tolist(), cuts)
        lengths = np.array(list(map(len, words)), dtype=np.int32)
        readings: dict[int, str] = {}
        if kept_marks is not None:
            readings = _readings(words, ids, spaces, self.doc_bounds, kept_marks)
        if readings:
            tokens = list(readings)
            written = {token: words[ids[token]] for token in tokens}
            lengths = np.append(lengths, lengths[ids[tokens]])
            ids[tokens] = np.arange(len(words), len(lengths))
            words += readings.values()
        # Which Docs had no sentence boundaries. `_starts` has the guessed ones.
        self._unsplit, self._starts = np.empty(len(docs), dtype=bool), starts
        # For each text token, where it is in its Doc; for each Doc token, the reverse.
        places = np.empty((len(ids), 3), dtype=np.int32)
        self._words_before = np.zeros(len(ids) + 1, dtype=np.int32)
        sentences = np.empty(len(ids) + 1, dtype=np.int32)
        count = _lay_out(
            *(ids, spaces, starts, roles_of(words)[ids], lengths, self.doc_bounds),
            *(split_lines, self._unsplit, places, self._words_before, sentences),
        )
        documents = self._words_before[self.doc_bounds]
        self.places = places[: documents[-1]]
        self.positions = self.places[:, TOKEN]
        strings = Strings(words, ids[: documents[-1]])
        if readings:
            strings = Strings.from_list(words).take(strings.ids)
            self._start_at_openers(written, spaces)
        super().__init__(Text(strings, sentences[:count], documents))

    def _start_at_openers(self, written: dict[int, str], spaces: Keys) -> None:
        """A guessed sentence takes the bullet or opening tag before its first word."""
        kept, starts = self.kept, self._starts
        is_guessed = np.append(self._unsplit.repeat(self._lengths), False)
        is_guessed[self.doc_bounds] = False
        for i in sorted(written, reverse=True):
            if is_guessed[i] and is_guessed[i + 1] and starts[i + 1] == 1:
                trails = kept[i - 1] and not spaces[i - 1]
                if not (kept[i] or trails or written[i].strip()[:2] in ("", "</")):
                    starts[i], starts[i + 1] = 1, -1

    def holds(self, docs: Sequence[Doc]) -> bool:
        """Whether these are the tokens and sentences that it was made of."""
        return list(map(len, docs)) == self._lengths and (
            _attributes_of(docs).tobytes() == self._attributes.tobytes()
        )

    @property
    def kept(self) -> Mask:
        """Which of the Docs' tokens are in the text."""
        return np.diff(self._words_before) > 0

    def write_sentences(self, docs: Sequence[Doc]) -> None:
        """Give the Docs their guessed boundaries."""
        starts = self._attributes[:, -1] = self._starts.view(np.uint64)
        ranges = pairwise(self.doc_bounds.tolist())
        for doc, unsplit, (start, end) in zip(
            docs, self._unsplit.tolist(), ranges, strict=True
        ):
            if unsplit:
                doc.from_array([SENT_START], starts[start:end])  # type: ignore[arg-type]

    def write_tags(self, docs: Sequence[Doc], spans: Spans) -> None:
        """Give every token its entity tag, from spans that do not overlap."""
        for vocab in {id(doc.vocab): doc.vocab for doc in docs}.values():
            labels = np.array(list(map(vocab.strings.add, spans.labels)), np.uint64)
        values = np.empty((self.doc_bounds[-1], 2), dtype=np.uint64)
        _tag(spans.rows, labels, self._words_before, values)
        ranges = pairwise(self.doc_bounds.tolist())
        for doc, (start, end) in zip(docs, ranges, strict=True):
            doc.from_array([ENT_IOB, ENT_TYPE], values[start:end])  # type: ignore[arg-type]

    def text_rows(self, rows: Ints, counts: Sequence[int]) -> Ints:
        """Span rows from each Doc in turn, renumbered in place by the text's tokens."""
        offsets = self.doc_bounds[:-1].repeat(counts)
        rows[:, :2] = self._words_before[rows[:, :2] + offsets[:, None]]
        return rows

    def from_docs(
        self, groups: Iterable[Iterable[Span]], labels: Sequence[str] | None = None
    ) -> Spans:
        """Spans from one group for each Doc, trimmed of whitespace tokens."""
        before = self._words_before
        triples = [
            (int(before[offset + s.start]), int(before[offset + s.end]), s.label_)
            for offset, group in zip(self.doc_bounds.tolist(), groups, strict=False)
            for s in group
        ]
        return Spans.from_triples((t for t in triples if t[0] < t[1]), labels)

    def token_attribute(self, docs: Sequence[Doc], name: int) -> NDArray[Any]:
        return np.concatenate([doc.to_array(name) for doc in docs])[self.kept]


def _words(docs: Sequence[Doc], orths: list[int], cuts: list[int]) -> list[str]:
    """Each word comes from the vocab of the first Doc that holds it."""
    words: list[str] = []
    for doc, (start, end) in zip(docs, pairwise(cuts), strict=True):
        words += map(doc.vocab.strings.__getitem__, orths[start:end])
    return words


def _readings(
    words: list[str], ids: Ints, spaces: Keys, doc_bounds: Ints, kept: Collection[str]
) -> dict[int, str]:
    """What each token that a mark touches is read as."""
    # Many times faster than `doc.text`.
    spelled = np.array([*words, *[f"{word} " for word in words]], dtype=object)
    pieces = spelled[ids + len(words) * spaces].tolist()
    readings: dict[int, str] = {}
    for first, end in pairwise(doc_bounds.tolist()):
        text = "".join(pieces[first:end])
        if marks := marks_of(text, kept):
            bounds = bounds_of(list(map(len, pieces[first:end])))
            starts, ends = bounds[:-1], bounds[1:] - spaces[first:end]
            found = readings_of(text, marks, starts, ends)
            readings |= {first + token: word for token, word in found.items()}
    return readings


def _attributes_of(docs: Sequence[Doc]) -> NDArray[np.uint64]:
    arrays: list[Any] = [doc.to_array(_ATTRIBUTES) for doc in docs]
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


@compiled
def _lay_out(
    ids: Ints,
    spaces: Keys,
    starts: Keys,
    roles: Ints,
    lengths: Ints,
    doc_bounds: Ints,
    split_lines: bool,
    unsplit: Mask,
    places: Ints,
    words_before: Ints,
    sentence_bounds: Ints,
) -> int:
    """Also moves the words' ids to the front. Returns the number of sentence bounds."""
    words = sentences = 0
    for doc in range(len(unsplit)):
        first, end = doc_bounds[doc], doc_bounds[doc + 1]
        unsplit[doc] = first < end
        for token in range(first + 1, end):
            unsplit[doc] &= starts[token] == 0
        if unsplit[doc]:
            guess_starts(roles, spaces, first, end, split_lines, starts)
        starting, character = True, 0
        for token in range(first, end):
            starting |= starts[token] == 1
            length = lengths[ids[token]]
            if roles[token] < SPACE:
                if starting:
                    sentence_bounds[sentences] = words
                    sentences, starting = sentences + 1, False
                ids[words] = ids[token]
                places[words, TOKEN] = token - first
                places[words, START_CHAR] = character
                places[words, END_CHAR] = character + length
                words += 1
            character += length + (spaces[token] != 0)
            words_before[token + 1] = words
    sentence_bounds[sentences] = words
    return sentences + 1


@compiled
def _tag(
    rows: Ints, labels: NDArray[np.uint64], words_before: Ints, tags: NDArray[np.uint64]
) -> None:
    span, is_open = 0, False
    for token in range(len(tags)):
        if is_open and words_before[token] == rows[span, 1]:
            span, is_open = span + 1, False
        tags[token, 0], tags[token, 1] = IOB_INSIDE if is_open else IOB_OUTSIDE, 0
        if not is_open and span < len(rows) and words_before[token + 1] > rows[span, 0]:
            tags[token, 0], is_open = IOB_BEGIN, True
        if is_open:
            tags[token, 1] = labels[rows[span, 2]]


def batches(docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[list[Doc]]:
    """Every component cuts a stream at the same places, so they can share work."""
    return _cut(docs, len, _BATCH_TOKENS, batch_size)


def text_chunks(
    texts: Iterable[Item], characters: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """About a batch of texts that are not yet tokenized."""
    return _cut(texts, characters, _CHUNK_CHARACTERS, _CHUNK_TEXTS)


def _cut(
    items: Iterable[Item], size_of: Callable[[Item], int], most_size: int, most: int
) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if len(batch) >= most or size >= most_size:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
