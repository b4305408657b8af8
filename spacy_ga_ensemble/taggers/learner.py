"""What every learner takes and gives, and what the learners share."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from spacy_ga_ensemble.core.arrays import (
    Doubles,
    Floats,
    Ints,
    Keys,
    Mask,
    bounds_of,
    owners_of,
    return_freed_memory,
)
from spacy_ga_ensemble.core.batch import Batch, Dense
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.hashing import ABSENT, EDGE, mix
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.feature_set import (
    FeatureIndex,
    FeatureSet,
    number_features,
    pieces_of,
)
from spacy_ga_ensemble.taggers.tagger import SilentTagger, Tagger

# The fields of a piece of a text, given the text's number and the piece's place in it.
Fields = Callable[[int, slice, Batch], Keys]

# A corpus with fewer tokens gets more epochs, up to a limit.
_LARGE_CORPUS = 200_000
_MOST_EPOCHS_FACTOR = 3
_STEP_TOKENS = 30  # where `cut_short` begins to cut


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """Tokens' features with their gold entities. Learners share it, and only read it.

    Tokens of unknown annotation are left out, and sentences are cut where they
    stood. `entities.labels` holds only labels that occur.
    """

    index: FeatureIndex  # a feature is one value in one column
    ids: Ints  # (tokens, columns): features, or -1 where a column has no value
    counts: Ints  # (features,): how often each occurs, which falls with the id
    numeric: Mask  # (columns,): which hold ordered numbers rather than names
    previous_tags: int  # how many of its own earlier tags the tagger should see
    sentence_bounds: Ints
    entities: Spans
    dense: Mapping[str, Dense] = field(default_factory=dict)
    copies: int = 0  # of the text, with its names swapped

    @classmethod
    def of(
        cls,
        features: FeatureSet,
        parts: Sequence[LabelledText],
        batches: Sequence[Batch],
        fields: Fields,
    ) -> "TrainingTable":
        """From labelled texts, and the batch of each."""
        return_freed_memory()
        known = [~part.unknown for part in parts]

        def blocks() -> Iterator[Keys]:
            for number, batch in enumerate(batches):
                for place, piece in batch.pieces():
                    own, kept = fields(number, place, piece), known[number][place]
                    for bounds in pieces_of(piece.text.sentence_bounds):
                        values = features.columns(own, bounds)
                        yield values[kept[bounds[0] : bounds[-1]]]

        offsets = bounds_of([each.sum() for each in known])
        lengths, entities = [], []
        for part, kept, offset in zip(parts, known, offsets, strict=False):
            # An unknown token ends a run of known ones, as a sentence's end does.
            runs = owners_of(part.text.sentence_bounds) + np.cumsum(part.unknown)
            lengths.append(np.unique(runs[kept], return_counts=True)[1])
            entities.append(part.entities.within(kept).shifted(offset))
        gold, columns = Spans.concatenate(entities), features.recipe.columns
        return cls(
            *number_features(blocks(), (offsets[-1], len(columns))),
            np.array([column.numeric for column in columns]),
            features.recipe.previous_tags,
            bounds_of(np.concatenate(lengths)),
            gold.with_labels([gold.labels[i] for i in np.unique(gold.label_ids)]),
            {
                name: Dense.concatenate(
                    [b.dense[name].take(k) for b, k in zip(batches, known, strict=True)]
                )
                for name in batches[0].dense
                if all(name in each.dense for each in batches)
            },
        )

    def __len__(self) -> int:
        return len(self.ids)

    def passes(self, epochs: int) -> float:
        """For the costly learners. A pass over copies is partly one over the text."""
        return epochs / (1 + self.copies) ** 0.5

    def tags(self, scheme: str) -> tuple[TagSet, Ints]:
        """The tag set of its labels in this scheme, and each token's gold tag."""
        tags = TagSet(self.entities.labels, scheme)
        return tags, tags.encode(self.entities, len(self))

    def values(self, tokens: Mask | slice = slice(None)) -> Keys:
        """(tokens, columns), as a tagger's `predict` gets them. 0 stands for none."""
        return np.append(self.index.values, ABSENT)[self.ids[tokens]]


class Learner(Protocol):
    """A frozen dataclass of settings; its `repr` identifies it in the cache."""

    def fit(self, table: TrainingTable, seed: int) -> Tagger: ...


def inputs_of(learner: Learner) -> tuple[str, ...]:
    """The dense arrays that its table must have."""
    return getattr(learner, "inputs", ())


def fit_tagger(learner: Learner, table: TrainingTable, seed: int) -> Tagger:
    """Spares learners the table with no entity, which a fold may be."""
    return_freed_memory()  # what making the table took, before the weights take more
    return learner.fit(table, seed) if len(table.entities) else SilentTagger()


def fit_quietly(estimator: Any, *data: Any, **options: Any) -> Any:
    """Fit and return a scikit-learn model, with no warning that it stopped early."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return estimator.fit(*data, **options)


class Epoch(NamedTuple):
    order: Keys  # of the sentences
    progress: Doubles  # at each sentence, the share of all training that is done
    seed: int


def epochs_over(
    sentence_bounds: Ints, epochs: float, random: np.random.Generator
) -> Iterator[Epoch]:
    sentences = len(sentence_bounds) - 1
    factor = np.clip(
        (_LARGE_CORPUS / sentence_bounds[-1]) ** 0.5, 1, _MOST_EPOCHS_FACTOR
    )
    count = max(round(epochs * factor), 1)
    for epoch in range(count):
        progress = (epoch + np.arange(sentences) / sentences) / count
        yield Epoch(
            random.permutation(sentences), progress, int(random.integers(2**62))
        )


def cut_short(sentence_bounds: Ints, gold: Ints) -> Ints:
    """The bounds, with long sentences cut between two `O` tags.

    All of a sentence's updates come from the same stale scores, so a long one
    overshoots, and can make training diverge.
    """
    bounds = np.zeros(len(gold) + 1, dtype=np.int32)
    return bounds[: _cut(sentence_bounds, gold, bounds) + 1].copy()


@compiled
def _cut(sentence_bounds: Ints, gold: Ints, bounds: Ints) -> int:
    count = 0
    for sentence in range(1, len(sentence_bounds)):
        end = sentence_bounds[sentence]
        for token in range(bounds[count] + 1, end - _STEP_TOKENS // 2):
            if (
                token - bounds[count] >= _STEP_TOKENS
                and gold[token - 1] == gold[token] == 0
            ):
                count += 1
                bounds[count] = token
        count += 1
        bounds[count] = end
    return count


@compiled
def drop_features(ids: Ints, rate: float, seed: int, kept: Ints) -> None:
    """Copy the (tokens, columns) ids to `kept`, with this share of them set to -1.

    It stops a model from leaning on the words that it has memorised.
    """
    limit = np.int64(rate * 2**16)
    stream = mix(seed, 1)
    for token in range(ids.shape[0]):
        for column in range(ids.shape[1]):
            draw = mix(token * ids.shape[1] + column, stream) & 0xFFFF
            kept[token, column] = -1 if draw < limit else ids[token, column]


@compiled
def handicap(scores: Floats, gold: Ints, margin: float, miss_margin: float) -> None:
    """Make the right tags win by `margin`, and an entity's beat `O` by more.

    New text has more unknown names than the training text, so a model that is only
    just right on that would miss them.
    """
    for token in range(len(gold)):
        scores[token, gold[token]] -= margin
        if gold[token] != 0:
            scores[token, 0] += miss_margin


@compiled
def tag_at(tags: Ints, token: int) -> int:
    """A sentence's edges count as `O`."""
    return tags[token] if 0 <= token < len(tags) else 0


def useful_rows(weights: Floats, counts: Ints, negligible_share: float) -> Mask:
    """All but the features that together have this share of the model's effect.

    A feature's effect is its squared weights times the root of its count. Rare names
    matter more on new text than their counts say: weighing by the count itself cost
    several times as much F1 on dev sets, for the same size.
    """
    effects = np.einsum("ij,ij->i", weights, weights) * np.sqrt(counts)
    order = np.argsort(effects, kind="stable")
    useful = np.empty(len(order), dtype=bool)
    useful[order] = effects[order].cumsum() > negligible_share * effects.sum()
    return useful


def tag_history(tags: Ints, sentence_bounds: Ints, count: int) -> Keys:
    """(tokens, count): 1 + each earlier tag, or `EDGE` before the sentence."""
    tokens = np.arange(len(tags))
    earlier = tokens[:, None] - np.arange(1, count + 1)
    starts = sentence_bounds[owners_of(sentence_bounds)]
    values = tags.take(earlier, mode="clip").astype(np.int64) + 1
    return np.where(earlier >= starts[:, None], values, EDGE)
