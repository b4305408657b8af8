"""Sources that sum up what the training text's labels say of a token.

They count cues, such as the word, its stem or its neighbours. A tree cannot split on a
hundred thousand words, but it can on their verdict.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, Ints, Keys, Mask
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import compiled_with_arrays
from spacy_ga_ensemble.core.hashing import EDGE, KeyTable, mixed, number_keys
from spacy_ga_ensemble.core.registry import TEMPLATES
from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.features.context import RUN_PLACE, context_of, document_words
from spacy_ga_ensemble.features.lexicons import Lexicon, LexiconSource
from spacy_ga_ensemble.features.source import Column, Source
from spacy_ga_ensemble.features.spelling import (
    CASE,
    LOWER_CASE,
    MIXED_CASE,
    NO_CASE,
    SPELLING,
    spell_tokens,
    spelling_of,
)

_ENTITY_SHARES = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)
_MARGINS = (0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 9)  # in nats


class Cues(NamedTuple):
    """Pairs of a token and the key of a cue that it has."""

    tokens: Ints
    keys: Keys

    @classmethod
    def of(cls, *rows: Keys) -> "Cues":
        """From rows of one key for each token, with 0 for none."""
        kinds, tokens = np.nonzero(rows)
        keys = np.concatenate([row[row != 0] for row in rows])
        return cls(tokens.astype(np.int32), mixed(keys, kinds.copy()))


class CueSource(Source):
    """Naive Bayes over a subclass's cues, counted on other documents.

    `entity` is how often the cues were seen in entities. `label` is the label that
    they favour and `margin` its lead. The `run_` fields add up the token's run of
    capitalised words, and the `document_` fields all the word's runs in the document.
    """

    fields = (
        *("entity", "label", "margin"),
        *("run_label", "run_margin", "document_label", "document_margin"),
    )
    held_out_blocks = 5
    min_count: ClassVar[int] = 1
    smoothing: ClassVar[float] = 1.0  # tokens of average behaviour, added to each cue
    strength: ClassVar[float] = 1.0  # below 1 for cues that repeat one another

    def cues(self, batch: Batch) -> Cues:
        raise NotImplementedError

    def tags(self, data: LabelledText) -> tuple[int, Ints]:
        """How many things are counted, and which each token is; 0 outside entities."""
        tags = TagSet(data.entities.labels, "io")
        return len(tags), tags.encode(data.entities, len(data.text))

    def fit(self, data: LabelledText, resources: State) -> State:
        tag_count, tags = self.tags(data)
        cues = self.cues(Batch(data.text))
        known = ~data.unknown[cues.tokens]
        keys, tokens = cues.keys[known], cues.tokens[known]
        ids, firsts = number_keys(keys)
        classes = tags[tokens]
        cells = ids.astype(np.int64) * tag_count + classes
        counts = np.bincount(cells, minlength=len(firsts) * tag_count)
        counts = counts.reshape(-1, tag_count)
        frequent = counts.sum(axis=1) >= self.min_count
        counts = counts[frequent]
        by_label = counts[:, 1:]
        totals, inside = counts.sum(axis=1), by_label.sum(axis=1)
        prior = (by_label.sum(axis=0) + 1) / (inside.sum() + tag_count - 1)
        odds = (by_label / prior + self.smoothing) / (inside + self.smoothing)[:, None]
        weights = totals / (totals + self.smoothing)
        rows = np.column_stack(
            [weights, weights * inside / totals, self.strength * np.log(odds)]
        )
        return {"keys": keys[firsts][frequent], "rows": rows.astype(np.float16)}

    def load(self, state: State) -> tuple[KeyTable, Floats]:
        """Each cue's weight, weighted share in entities, and labels' log odds."""
        keys = checked_array(state, "keys", np.int64, (None,))
        rows = checked_array(state, "rows", np.float16, (len(keys), None))
        # At least two labels, so that there is always a runner-up.
        missing = max(4 - rows.shape[1], 0)
        padded = np.pad(rows.astype(np.float32), ((0, 0), (0, missing)))
        return KeyTable(keys), padded

    def values(self, batch: Batch, fitted: tuple[KeyTable, Floats]) -> Keys:
        (table, rows), cues, count = fitted, self.cues(batch), len(batch.text)
        sums = _sums(rows, table.find(cues.keys), cues.tokens, count)
        shares = sums[:, 1] / np.maximum(sums[:, 0], 1e-6)
        fields = [np.where(sums[:, 0], 1 + np.digitize(shares, _ENTITY_SHARES), 0)]
        odds = np.ascontiguousarray(sums[:, 2:])
        fields += _verdict(odds)
        everyone = np.arange(count, dtype=np.int32)
        for groups in batch.shared("evidence groups", lambda: _groups(batch)):
            odds = _sums(_sums(odds, everyone, groups, count), groups, everyone, count)
            fields += _verdict(odds)
        return np.array(fields)

    def verdicts(self, *pools: str) -> list[Column]:
        """The token's own fields, and those of these pools: "run" or "document"."""
        pooled = [f"{pool}_{field}" for pool in pools for field in ("label", "margin")]
        return [
            self.at(field, numeric=not field.endswith("label"))
            for field in ("entity", "label", "margin", *pooled)
        ]


def neighbours(batch: Batch, values: Keys, offset: int) -> Keys:
    """The value of the token at `offset` from each token, or EDGE past its sentence."""
    bounds = batch.text.sentence_bounds
    shifted = np.roll(values, -offset)
    for distance in range(abs(offset)):
        edges = bounds[1:] - 1 - distance if offset > 0 else bounds[:-1] + distance
        shifted[edges[np.diff(bounds) > distance]] = EDGE
    return shifted


def capitals_about(batch: Batch) -> Keys:
    """For each token, three bits: which of it and its neighbours are capitalised."""
    own = is_capitalised(spelling_of(batch)[CASE]).astype(np.int64)
    before, after = (neighbours(batch, own, offset) > 0 for offset in (-1, 1))
    return 4 * before + 2 * own + after


def is_capitalised(cases: Keys) -> Mask:
    return (cases > LOWER_CASE) & (cases <= MIXED_CASE)


def may_be_name(cases: Keys) -> Mask:
    return is_capitalised(cases) | (cases == NO_CASE)


def _groups(batch: Batch) -> tuple[Ints, Ints]:
    """Each token's run, and its word within its document; -1 for what is no name."""
    spelling, places = spelling_of(batch), context_of(batch)[RUN_PLACE]
    # Places 1 to 4 are a run's first token. Outside runs each token stands alone.
    runs = np.cumsum(places <= 4, dtype=np.int32) - 1
    words, _ = document_words(batch)
    named = may_be_name(spelling[CASE])
    return np.where(named, runs, -1), np.where(named, words, -1)


def _verdict(odds: Floats) -> list[Keys]:
    best, lead = _leaders(odds)
    return [
        np.where(lead, best + 1, 0),
        np.where(lead, 1 + np.digitize(lead, _MARGINS), 0),
    ]


@compiled_with_arrays
def _leaders(odds: Floats) -> tuple[Keys, Floats]:
    best = np.zeros(len(odds), dtype=np.int64)
    lead = np.empty(len(odds), dtype=np.float32)
    for i in range(len(odds)):
        first, second = odds[i, 0], np.float32(-np.inf)
        for label in range(1, odds.shape[1]):
            second = max(second, min(first, odds[i, label]))
            if odds[i, label] > first:
                first, best[i] = odds[i, label], label
        lead[i] = first - second
    return best, lead


@compiled_with_arrays
def _sums(rows: Floats, sources: Ints, targets: Ints, count: int) -> Floats:
    """Add each source's row to its target's, unless either is -1."""
    sums = np.zeros((count, rows.shape[1]), dtype=np.float32)
    for i in range(len(sources)):
        if sources[i] >= 0 and targets[i] >= 0:
            for column in range(rows.shape[1]):
                sums[targets[i], column] += rows[sources[i], column]
    return sums


@dataclass(frozen=True)
class LabelMemory(LexiconSource, name="label_memory"):
    """Words that were labelled alike get one value, so a rare name learns from all."""

    key: str = "folded"  # a field of `Spelling`
    fields = ("label", "tag")
    held_out_blocks = 8

    def fit(self, data: LabelledText, resources: State) -> State:
        known = ~data.unknown
        words = spell_tokens(data.text.words, self.key)[known]
        keys, ids = np.unique(words, return_inverse=True)
        tag_set = TagSet(data.entities.labels)
        tags = tag_set.encode(data.entities, len(data.text))[known]
        seen = np.bincount(ids)
        label, count = _commonest(ids, tag_set.label_ids[tags] + 1, len(keys))
        share = np.digitize(count / seen, [1e-9, 0.1, 0.4, 0.8])
        often = np.digitize(seen, [2, 5])
        tag, _ = _commonest(ids, tags, len(keys))
        return Lexicon.state(keys, [1 + (label * 5 + share) * 3 + often, tag])

    def values(self, batch: Batch, fitted: Lexicon) -> Keys:
        return fitted.look_up(spelling_of(batch)[SPELLING.fields.index(self.key)], 1)


def _commonest(ids: Keys, classes: Ints, size: int) -> tuple[Ints, Ints]:
    """For each id, its commonest class other than 0, and that class's count."""
    marked = classes > 0
    width = int(classes.max(initial=0)) + 1
    pairs, counts = np.unique(ids[marked] * width + classes[marked], return_counts=True)
    order = np.argsort(counts, kind="stable")
    best, best_counts = np.zeros((2, size), dtype=np.int32)
    # Of repeated indexes, the last assignment stands.
    best[pairs[order] // width] = pairs[order] % width
    best_counts[pairs[order] // width] = counts[order]
    return best, best_counts


@TEMPLATES.register("label_memory")
def label_memory() -> list[Column]:
    """How the training text labels the word, its neighbours, its start and its end."""
    word = LabelMemory("folded")
    return [
        word.at("label") & SPELLING.at("case"),
        word.at("tag"),
        word.at("tag", -1),
        word.at("tag", 1),
        LabelMemory("prefix5").at("label"),
        LabelMemory("suffix4").at("label"),
    ]
