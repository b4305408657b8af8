"""What members are trained on, as arrays.

Beside the gold there are other spellings of it, to match the text that will be tagged.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spacy_ga_ensemble.core.arrays import Keys, Mask, bounds_of, owners_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.folds import assign_folds
from spacy_ga_ensemble.core.spans import (
    INNERMOST,
    SHORTEST,
    Spans,
    View,
    in_view,
    inner_spans,
)
from spacy_ga_ensemble.core.storage import State, digest_of
from spacy_ga_ensemble.core.text import LabelledText, Strings, Text
from spacy_ga_ensemble.features.source import Source

_LOWER_CASED_ONE_IN = 2
# For `SHORTEST`: what counts as a name, and how often the gold must mark inner ones.
_LEAST_MENTIONS, _LONGEST_NAME = 2, 8
_USUAL_SHARE = 0.15
# Blocks for features may be this uneven, since new text has other topics too.
_TOLERATED = 0.25


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A labelled text, and other spellings of it that learners see as well.

    A variant has the same sentences in the same documents, such as under another
    tokenization. Its sentences that teach nothing new are marked as unknown.
    """

    main: LabelledText
    variants: Mapping[str, LabelledText] = field(default_factory=dict)
    # The batch of each part, where it holds more than the text.
    given: Mapping[LabelledText, Batch] = field(default_factory=dict)

    @property
    def parts(self) -> list[LabelledText]:
        return [self.main, *self.variants.values()]

    @property
    def batches(self) -> list[Batch]:
        return [self.given.get(part) or Batch(part.text) for part in self.parts]

    def select(self, sentences: Mask) -> "TrainingData":
        """Its batches are views of these."""
        main, *others = parts = [part.select(sentences) for part in self.parts]
        views = (batch.view(sentences) for batch in self.batches)
        variants = dict(zip(self.variants, others, strict=True))
        return TrainingData(main, variants, dict(zip(parts, views, strict=True)))

    def with_variants(self, kinds: Collection[str]) -> "TrainingData":
        """Only the variants of these kinds. A name is a kind, and any `:NUMBER`."""
        kept = {n: v for n, v in self.variants.items() if n.partition(":")[0] in kinds}
        return TrainingData(self.main, kept, self.given)

    def digest(self, annotations: Iterable[str] = ()) -> str:
        """Changes with anything that a member using these annotations could see."""
        names = sorted(annotations)
        return digest_of([_digest(part, names) for part in self.parts])


def _digest(labelled: LabelledText, annotations: list[str]) -> str:
    text = labelled.text
    strings = [text.words, *(text.annotations[name] for name in annotations)]
    return digest_of(
        [
            [[list(each.distinct), each.ids] for each in strings],
            text.sentence_bounds,
            text.document_bounds,
            labelled.entities.labels,
            labelled.entities.rows,
            labelled.unknown,
        ]
    )


def retokenized(
    labelled: LabelledText, split: Callable[[str], Sequence[str]]
) -> LabelledText | None:
    """The sentences in which `split` cuts a word up, or None if there are none."""
    text = labelled.text
    pieces = [split(word) or [word] for word in text.words.distinct]
    counts = np.array([len(each) for each in pieces], dtype=np.int32)[text.words.ids]
    changed = _sentences_with(counts > 1, text)
    if not changed.any():
        return None
    moved = bounds_of(counts)
    origins = owners_of(moved)
    rows = labelled.entities.rows.copy()
    rows[:, :2] = moved[rows[:, :2]]
    cut_up = Text(
        Strings.from_list(p for word in text.words.ids.tolist() for p in pieces[word]),
        moved[text.sentence_bounds],
        moved[text.document_bounds],
        {name: values.take(origins) for name, values in text.annotations.items()},
    )
    entities = Spans(labelled.entities.labels, rows)
    return _only(LabelledText(cut_up, entities, labelled.unknown[origins]), changed)


def lower_cased(labelled: LabelledText) -> LabelledText | None:
    """A share of the sentences in lower case, or None if the script has no case."""
    text = labelled.text
    lowered = Strings.from_list(word.lower() for word in text.words.distinct)
    words = Strings(lowered.distinct, lowered.ids[text.words.ids])
    capitals = np.array([word != word.lower() for word in text.words.distinct])
    chosen = _sentences_with(capitals[text.words.ids], text)
    chosen &= np.arange(text.sentence_count) % _LOWER_CASED_ONE_IN == 0
    if not chosen.any():
        return None
    return _only(replace(labelled, text=replace(text, words=words)), chosen)


def _sentences_with(tokens: Mask, text: Text) -> Mask:
    return np.logical_or.reduceat(tokens, text.sentence_bounds[:-1])


def _only(labelled: LabelledText, sentences: Mask) -> LabelledText:
    unknown = labelled.unknown | ~labelled.text.tokens_of(sentences)
    return replace(labelled, unknown=unknown)


def viewed(data: TrainingData, view: View) -> TrainingData:
    """The flat gold that one member learns, where entities overlap."""
    entities = data.main.entities
    kept = in_view(entities, INNERMOST if view == SHORTEST else view)
    doubted = np.zeros_like(kept)
    if view == SHORTEST:
        holding, labels = _hold_a_name(data.main), entities.label_ids
        # By label: of those that hold a name, the ones where the gold marks one.
        marked = np.bincount(labels, holding & ~kept)
        is_usual = marked >= _USUAL_SHARE * np.bincount(labels, holding)
        doubted = holding & kept & ~inner_spans(entities) & is_usual[labels]
    if kept.all() and not doubted.any():
        return data
    main, *others = parts = [_with(part, kept, doubted) for part in data.parts]
    variants = dict(zip(data.variants, others, strict=True))
    return TrainingData(main, variants, dict(zip(parts, data.batches, strict=True)))


def _hold_a_name(labelled: LabelledText) -> Mask:
    """The entities of which some words are an entity elsewhere.

    Annotators mark such inner names only now and then, which teaches a tagger to take
    the longer one. Left out, they let it propose the shorter, for the vote to judge.
    """
    words = [word.casefold() for word in labelled.text.words.to_list()]
    names = [tuple(words[start:end]) for start, end, _ in labelled.entities]
    counts = Counter(names)
    holding = {
        name: any(
            counts[name[first : first + length]] >= _LEAST_MENTIONS
            for length in range(1, min(len(name), _LONGEST_NAME + 1))
            for first in range(len(name) - length + 1)
        )
        for name in counts
    }
    return np.array([holding[name] for name in names], dtype=bool)


def _with(labelled: LabelledText, kept: Mask, doubted: Mask) -> LabelledText:
    unknown = labelled.unknown.copy()
    for start, end, _ in labelled.entities.take(doubted):
        unknown[start:end] = True
    entities = labelled.entities.take(kept & ~doubted)
    used = [entities.labels[i] for i in np.unique(entities.label_ids)]
    return replace(labelled, entities=entities.with_labels(used), unknown=unknown)


def held_out_fields(
    sources: Mapping[Source, State],
    block_count: int,
    parts: Sequence[LabelledText],
    batches: Sequence[Batch],
) -> dict[Source, list[NDArray[Any]]]:
    """Each source's (fields, tokens) for each part. `sources` has their resources.

    They come from fits on other documents, since a source that counts labels would
    otherwise show each token its own.
    """
    main = parts[0]
    fields = {
        source: [np.zeros((len(source.fields), len(p.text)), np.int8) for p in parts]
        for source in sources
    }
    block_count = min(block_count, main.annotated_count)
    if block_count < 2:
        return fields
    blocks = assign_folds(main, block_count, _TOLERATED)
    for block in range(block_count):
        held_out = blocks == block
        rest = main.select(~held_out)
        loaded = {s: s.load(s.fit(rest, resources)) for s, resources in sources.items()}
        for part, batch in enumerate(batches):
            tokens = np.flatnonzero(batch.text.tokens_of(held_out))
            for at, piece in batch.view(held_out).pieces():
                for source, own in fields.items():
                    values = source.values(piece, loaded[source])
                    own[part] = _with_room_for(values, own[part])
                    own[part][:, tokens[at]] = values
    return fields


def _with_room_for(values: Keys, fields: NDArray[Any]) -> NDArray[Any]:
    """Most fields are small numbers, and are kept as narrow as they allow."""
    for kind in (fields.dtype, np.dtype(np.int16)):
        if kind >= fields.dtype and (values.astype(kind) == values).all():
            return fields.astype(kind, copy=False)
    return fields.astype(np.int64)
