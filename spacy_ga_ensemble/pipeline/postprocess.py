"""`ner_postprocess`: the rules of Szarvas, Farkas & Kocsor (2006), section 3.4.

They read one document at a time, and run in this order:

1. Family names: after "John Nash", a lone "Nash" is a person.
2. Rare sequences: two entities that touch, with labels that seldom do, are one entity.
3. Acronyms: beside "World Health Organization", "WHO" has the same label.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.training import Example

from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.core.errors import EnsembleError, check_switches
from spacy_ga_ensemble.core.hashing import normalise
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, StoredFormat, require
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.corpus.doc_batch import DocBatch, batches
from spacy_ga_ensemble.pipeline.annotations import scored_spans
from spacy_ga_ensemble.pipeline.batch_pipe import BatchPipe, SavedInFile
from spacy_ga_ensemble.pipeline.privacy import guard_saving
from spacy_ga_ensemble.pipeline.tracked_groups import group_attrs

_LONGEST_NAME = 8  # words of a family name, such as "van der Waals"

Pair = tuple[str, str]

# A pair is rare if it holds less than this share of the scarcer label's entities.
_RARE_SHARE = 0.005

_FORMAT = StoredFormat("post-processing rules", 1)


class Entity(NamedTuple):
    start: int
    end: int
    label: str
    score: float = 1.0


@dataclass(frozen=True, eq=False)
class Document:
    """Normalised words, without whitespace tokens."""

    words: Sequence[str]
    # Where sentences and lines begin, in order, and then the number of words.
    breaks: Sequence[int]

    @cached_property
    def break_set(self) -> frozenset[int]:
        return frozenset(self.breaks)

    def words_of(self, entity: Entity) -> tuple[str, ...]:
        return tuple(self.words[entity.start : entity.end])

    def outside(
        self, entities: Iterable[Entity], wanted: Iterable[str]
    ) -> Iterator[int]:
        """Where these words stand outside every entity."""
        if wanted := set(wanted):
            taken = {i for entity in entities for i in range(entity.start, entity.end)}
            for i, word in enumerate(self.words):
                if word in wanted and i not in taken:
                    yield i


@dataclass(frozen=True)
class Rules:
    """By default no rule is on."""

    family_names: bool = False
    rare_sequences: frozenset[Pair] = frozenset()
    acronyms: bool = False
    person_labels: Collection[str] = ("PER", "PERSON")
    acronym_labels: Collection[str] | None = None  # None: all but the person labels
    family_name: str = "last"
    head: str = "first"

    def __post_init__(self) -> None:
        check_switches(family_names=self.family_names, acronyms=self.acronyms)
        for setting in ("family_name", "head"):
            if (end := getattr(self, setting)) not in ("first", "last"):
                raise EnsembleError(f'`{setting}` is "first" or "last", not {end!r}.')

    def apply(self, document: Document, entities: Sequence[Entity]) -> list[Entity]:
        if self.family_names:
            entities = _relabel_family_names(document, entities, self)
        if self.rare_sequences:
            entities = _join_rare_sequences(document, entities, self)
        if self.acronyms:
            entities = _relabel_acronyms(document, entities, self)
        return list(entities)

    def has_acronyms(self, label: str) -> bool:
        if self.acronym_labels is None:
            return label not in self.person_labels
        return label in self.acronym_labels


def _relabel_family_names(
    document: Document, entities: Sequence[Entity], rules: Rules
) -> list[Entity]:
    """A family name takes the label and score of the first full name that has it.

    It may have been another kind of entity or none, but not part of a longer one.
    """
    person_labels, is_first = rules.person_labels, rules.family_name == "first"
    full_names: dict[tuple[str, ...], Entity] = {}
    for entity in entities:
        if entity.label in person_labels:
            for name in _family_names(document.words_of(entity), is_first):
                full_names.setdefault(name, entity)
                full_names.setdefault(tuple(word.upper() for word in name), entity)
    single_words = (name[0] for name in full_names if len(name) == 1)
    missed = [Entity(i, i + 1, "") for i in document.outside(entities, single_words)]
    result = []
    for mention in sorted([*entities, *missed]):
        full = full_names.get(document.words_of(mention))
        if full and full.end <= mention.start and mention.label not in person_labels:
            result.append(mention._replace(label=full.label, score=full.score))
        elif mention.label:
            result.append(mention)
    return result


def _family_names(words: tuple[str, ...], first: bool) -> Iterator[tuple[str, ...]]:
    for length in range(1, min(len(words), _LONGEST_NAME + 1)):
        name = words[:length] if first else words[-length:]
        # Not an initial, "Jr.", a number or a stray lower-case word.
        edge = name[0] if first else name[-1]
        is_word = len(edge) > 1 and edge[0].isalpha() and edge[-1] != "."
        if is_word and not edge.islower():
            yield name


def find_rare_sequences(
    labelled: Iterable[tuple[Document, Sequence[Entity]]],
) -> set[Pair]:
    """The pairs of the training labels that rarely stand side by side."""
    labels: Counter[str] = Counter()
    pairs: Counter[Pair] = Counter()
    for document, entities in labelled:
        labels.update(entity.label for entity in entities)
        pairs.update(
            (first.label, second.label)
            for first, second in pairwise(entities)
            if _touch(document, first, second)
        )
    return {
        (first, second)
        for first, second in product(labels, repeat=2)
        if pairs[first, second] < _RARE_SHARE * min(labels[first], labels[second])
    }


def _join_rare_sequences(
    document: Document, entities: Sequence[Entity], rules: Rules
) -> list[Entity]:
    """A sequence gets the label of its "first" or "last" part, and the least score."""
    result, rare = list(entities[:1]), rules.rare_sequences
    for before, entity in pairwise(entities):
        if _touch(document, before, entity) and (before.label, entity.label) in rare:
            joined = result.pop()
            label = joined.label if rules.head == "first" else entity.label
            score = min(joined.score, entity.score)
            entity = Entity(joined.start, entity.end, label, score)
        result.append(entity)
    return result


def _touch(document: Document, first: Entity, second: Entity) -> bool:
    return first.end == second.start and second.start not in document.break_set


def _relabel_acronyms(
    document: Document, entities: Sequence[Entity], rules: Rules
) -> list[Entity]:
    """An acronym takes the label and score of its long form, before or after it.

    It stays as it is if long forms with different labels fit it.
    """
    long_forms: dict[str, Entity] = {}
    disputed = set()
    for entity in entities:
        if entity.end - entity.start > 1 and rules.has_acronyms(entity.label):
            for acronym in _acronyms(document.words_of(entity)):
                if long_forms.setdefault(acronym, entity).label != entity.label:
                    disputed.add(acronym)

    @cache
    def is_running_text(line: int) -> bool:
        """In a headline in capitals, "WHO" is as likely a pronoun."""
        words = document.words[document.breaks[line - 1] : document.breaks[line]]
        return any(word != word.upper() for word in words)

    missed = [
        Entity(i, i + 1, "")
        for i in document.outside(entities, long_forms)
        if is_running_text(bisect_right(document.breaks, i))
    ]
    result = []
    for mention in sorted([*entities, *missed]):
        word = "".join(document.words_of(mention))
        long_form = None if word in disputed else long_forms.get(word)
        if long_form and long_form.label != mention.label:
            result.append(
                mention._replace(label=long_form.label, score=long_form.score)
            )
        elif mention.label:
            result.append(mention)
    return result


def _acronyms(words: Sequence[str]) -> set[str]:
    """The initials of all words, or of the capitalised ones, stops or no stops."""
    initials = [word[0] for word in words if word[:1].isalpha()]
    spellings = set()
    for letters in ("".join(initials).upper(), "".join(filter(str.isupper, initials))):
        if len(letters) > 1 and letters.isupper():
            spellings |= {letters, ".".join(letters), ".".join(letters) + "."}
    return spellings


def documents_of(
    text: Text, spans: Spans, line_starts: Sequence[int] = ()
) -> Iterator[tuple[Document, list[Entity]]]:
    """Each document with its entities, counted from its own first word."""
    distinct = [normalise(word) for word in text.words.distinct]
    breaks = np.union1d(text.sentence_bounds, np.array(line_starts, dtype=np.int32))
    triples = list(spans)
    cuts = spans.starts.searchsorted(text.document_bounds).tolist()
    for (start, end), (first, last) in zip(
        pairwise(text.document_bounds.tolist()), pairwise(cuts), strict=True
    ):
        words = [distinct[i] for i in text.words.ids[start:end].tolist()]
        own = breaks[breaks.searchsorted(start) : breaks.searchsorted(end, "right")]
        entities = [
            Entity(a - start, b - start, label) for a, b, label in triples[first:last]
        ]
        yield Document(words, (own - start).tolist()), entities


class Postprocess(SavedInFile, BatchPipe):
    """Corrects `doc.ents`, and the span group of a vote that set them."""

    file = "rules.zip"

    def __init__(self, nlp: Language, name: str, rules: Rules, *, learns: bool) -> None:
        super().__init__(nlp, name)
        self.rules = rules
        self.learns = learns  # whether the rare sequences come from training

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
    ) -> None:
        """Learn the rare sequences. Examples with no entities change nothing."""
        guard_saving(nlp or self.nlp)
        if self.learns:
            references = (example.reference for example in get_examples())
            rare = find_rare_sequences(
                labelled
                for docs in batches(doc for doc in references if doc.ents)
                for labelled in _read(docs, DocBatch(docs))
            )
            self._learn(rare or self.rules.rare_sequences)

    def annotate(self, docs: Sequence[Doc], batch: DocBatch) -> None:
        offsets = batch.text.document_bounds
        for i, (document, entities) in enumerate(_read(docs, batch)):
            if self.rules.apply(document, entities) != entities:
                positions = batch.positions[offsets[i] : offsets[i + 1]]
                self._correct(docs[i], document, entities, positions)

    def _correct(
        self, doc: Doc, document: Document, entities: list[Entity], positions: Ints
    ) -> None:
        """Only the entities that change are touched, so the rest keep their ids."""

        def extent(entity: Entity) -> tuple[int, int, str]:
            start, last = positions[[entity.start, entity.end - 1]].tolist()
            return start, last + 1, entity.label

        groups, is_nested = vote_groups(doc)
        voted = scored_spans(doc, groups[0].name, nan=math.nan) if groups else ()
        scores = {(s.start, s.end, s.label_): p for s, p in voted if p is not None}
        scored = [e._replace(score=scores.get(extent(e), 1.0)) for e in entities]
        known = set(scored)
        changes = [e for e in self.rules.apply(document, scored) if e not in known]
        new = [Span(doc, *extent(entity)) for entity in changes]
        taken = {i for span in new for i in range(span.start, span.end)}

        def stays(span: Span) -> bool:
            return taken.isdisjoint(range(span.start, span.end))

        replaced = [span for span in doc.ents if not stays(span)]
        doc.set_ents([], outside=replaced, default="unmodified")
        doc.set_ents(new, default="unmodified")
        # The rules see the outermost entities, so those inside them stay as they are.
        gone = {(s.start, s.end, s.label) for s in [*replaced, *new]}
        for group in groups:
            rows = [
                (s, scores.get((s.start, s.end, s.label_), 1.0))
                for s in group
                if stays(s) or (is_nested and (s.start, s.end, s.label) not in gone)
            ]
            rows += [(s, e.score) for s, e in zip(new, changes, strict=True)]
            rows.sort(key=lambda row: row[0].start)
            attrs = dict(group.attrs)
            if "scores" in attrs:
                attrs["scores"] = [score for _, score in rows]
            doc.spans[group.name] = SpanGroup(
                doc, name=group.name, attrs=attrs, spans=[span for span, _ in rows]
            )

    def _learn(self, pairs: Iterable[Pair]) -> None:
        if self.learns:
            self.rules = replace(self.rules, rare_sequences=frozenset(pairs))

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return _FORMAT.dump({"rare_sequences": sorted(self.rules.rare_sequences)})

    def load(self, data: bytes, source: str | Path) -> None:
        self._learn(_FORMAT.load(data, source, _stored_pairs))


def vote_groups(doc: Doc) -> tuple[list[SpanGroup], bool]:
    """The last vote's own and that of its spans key, and whether it has one."""
    for name, attrs in reversed(group_attrs(doc).items()):
        if "spans_key" in attrs:
            key = attrs["spans_key"]
            names = [n for n in dict.fromkeys([name, key]) if n in doc.spans]
            return [doc.spans[n] for n in names], key is not None
    return [], False


def _read(
    docs: Sequence[Doc], batch: DocBatch
) -> Iterator[tuple[Document, list[Entity]]]:
    spaces = (~batch.kept).nonzero()[0]
    owners = batch.doc_bounds.searchsorted(spaces, "right") - 1
    places = spaces - batch.doc_bounds[owners]
    words_before = spaces - np.arange(len(spaces))
    line_starts = [
        word
        for doc, i, word in zip(owners, places.tolist(), words_before, strict=True)
        if "\n" in docs[doc][i].text
    ]
    entities = batch.from_docs(doc.ents for doc in docs)
    return documents_of(batch.text, entities, line_starts)


def _stored_pairs(state: State) -> list[Pair]:
    pairs = [(first, second) for first, second in state["rare_sequences"]]
    require(
        all(type(label) is str for p in pairs for label in p), "a label is not text"
    )
    return pairs
