"""Which tokens to hide for a given recall, by how members scored held-out text.

A token's score for a label is a weighted mean of the members' probabilities. An entity
is hidden completely if all its tokens reach the threshold. Nothing here depends on the
vote's weights, so it still holds after they are searched again.
"""

import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from spacy_ga_ensemble.core.arrays import (
    Floats,
    Halves,
    Ints,
    Mask,
    bounds_of,
    owners_of,
    ranges_from,
)
from spacy_ga_ensemble.core.errors import EnsembleError, option
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import (
    State,
    StoredFormat,
    checked_array,
    checked_bounds,
    checked_labels,
    require,
)
from spacy_ga_ensemble.core.text import names_of
from spacy_ga_ensemble.corpus.label_maps import mapped_labels
from spacy_ga_ensemble.taggers.marginals import LEAST_MARGINAL
from spacy_ga_ensemble.voting.leakage import ENOUGH_ENTITIES, fair_part
from spacy_ga_ensemble.voting.settings import SearchSettings
from spacy_ga_ensemble.voting.table import VoteTable

REDACTION_FILE = "redaction.zip"
_FORMAT = StoredFormat("redaction scores", 1, compressed=True)

_MOST_ENTITIES, _MOST_WORDS = 4_000, 10_000  # that are kept
_MOST_NEEDLESS = 0.25  # of the ordinary words: past that, little is left to read
_HIGHEST_THRESHOLD = 0.5
# Text of another genre had up to this many times the misses of held-out text. Room is
# made for that while this share of the hidden words is in entities.
_MARGIN, _LEAST_PRECISION = 5, 0.8
# Where most hidden words are ordinary, the members are guessing, and their guesses
# carry over badly. Room for this many times the misses is then a must.
_GUESSING_MARGIN = 3
# With fewer, not even a perfect record would show a recall of 0.95.
_ENOUGH_NEW = 75
_WITHOUT_NEW = 0.1  # the highest threshold then, since members are sure of known names
_Z = 1.96


@dataclass(frozen=True)
class ExpectedRecall:
    """What a threshold gave on held-out text."""

    recall: float  # the share of entities that were hidden completely
    interval: tuple[float, float]  # at 95%
    needless: float  # the share of the ordinary words that were hidden too
    entities: int
    are_new: bool  # whether only names that the members had not seen were counted
    labels: tuple[str, ...]  # of those entities
    threshold: float


@dataclass(frozen=True, eq=False)
class RedactionScores:
    """The members' weights, and a sample of held-out tokens without their words."""

    labels: tuple[str, ...]
    members: tuple[str, ...]
    weights: Floats  # (members, labels)
    # For each member whose marginals count, and not only its spans: its fingerprint.
    models: Mapping[str, str]
    scores: Halves  # (tokens, labels): those of the entities, then of any words
    label_ids: Ints  # (tokens,): the gold's, or -1
    bounds: Ints  # of the entities among the tokens
    is_new: Mask  # (entities,)

    def expected(self, recall: float, labels: Collection[str]) -> ExpectedRecall | None:
        """At a threshold whose interval lies above the recall, with a margin if cheap.

        None if too few entities of these labels were held out.
        """
        chosen = np.array([label in labels for label in self.labels] + [False])
        scores = self.scores[:, chosen[:-1]].sum(axis=1, dtype=np.float32)
        firsts, words = self.bounds[:-1], slice(self.bounds[-1], None)
        counted = chosen[self.label_ids[firsts]]
        if are_new := bool((counted & self.is_new).sum() >= _ENOUGH_NEW):
            counted &= self.is_new
        if (count := int(counted.sum())) < ENOUGH_ENTITIES:
            return None
        weakest = np.sort(np.minimum.reduceat(scores[: words.start], firsts)[counted])
        ordinary = np.sort(scores[words][~chosen[self.label_ids[words]]])
        highest = _HIGHEST_THRESHOLD if are_new else _WITHOUT_NEW
        thresholds = np.unique(
            np.append(weakest, highest).clip(LEAST_MARGINAL, highest)
        )
        found = 1 - weakest.searchsorted(thresholds) / count
        wrong, hidden = (
            len(each) - each.searchsorted(thresholds)
            for each in (ordinary, np.sort(scores[words]))
        )
        needless = wrong / max(len(ordinary), 1)
        # Wilson's interval.
        centre, shrink = found + _Z**2 / 2 / count, 1 + _Z**2 / count
        radius = _Z * np.sqrt((found * (1 - found) + _Z**2 / 4 / count) / count)
        lows, highs = (centre - radius) / shrink, (centre + radius) / shrink
        is_usable = (needless <= _MOST_NEEDLESS) | (thresholds == thresholds[-1])
        doubted = (1 - _GUESSING_MARGIN * (1 - found)).clip(0, lows)
        promised = np.where(wrong > hidden / 2, doubted, lows)
        if not len(enough := np.flatnonzero(is_usable & (promised >= recall))):
            best = int(np.where(is_usable, promised, -1).argmax())
            raise EnsembleError(
                f"This pipeline cannot reach {option('recall', recall)}. The best that "
                f"it can is {np.floor(1000 * promised[best]) / 1000}: it hid "
                f"{found[best]:.1%} of {count:,} held-out entities, with "
                f"{needless[best]:.1%} of the ordinary words. Ask for less, or train "
                f"on more text or with {option('encoders', flag='--encoder')}."
            )
        at, ids = enough[-1], np.unique(self.label_ids[firsts][counted])
        is_cheap = is_usable & (wrong <= (1 - _LEAST_PRECISION) * hidden)
        while at and is_cheap[at - 1] and _MARGIN * (1 - found[at]) > 1 - recall:
            at -= 1
        return ExpectedRecall(
            float(found[at]),
            (float(lows[at]), float(min(highs[at], 1))),
            float(needless[at]),
            count,
            are_new,
            tuple(self.labels[i] for i in ids),
            float(thresholds[at]),
        )

    def to_bytes(self) -> bytes:
        return _FORMAT.dump(vars(self))

    @staticmethod
    def from_bytes(data: bytes, source: str | PathLike[str]) -> "RedactionScores":
        return _FORMAT.load(data, source, _restored)


def _restored(state: State) -> RedactionScores:
    labels, members = checked_labels(state), checked_labels(state, "members")
    scores = checked_array(state, "scores", np.float16, (None, len(labels)))
    bounds = checked_bounds(state, "bounds", min(state["bounds"][-1], len(scores)))
    require(np.diff(bounds).all(), "an entity is empty")
    return RedactionScores(
        labels,
        members,
        checked_array(state, "weights", np.float32, (len(members), len(labels))),
        dict(state["models"]),
        scores,
        checked_array(state, "label_ids", np.int32, (len(scores),), (-1, len(labels))),
        bounds,
        checked_array(state, "is_new", np.bool_, (len(bounds) - 1,)),
    )


def token_scores(spans: Spans, tokens: Ints) -> Floats:
    """(tokens, labels): the score of the best span on each. One with none is sure."""
    scores = np.ones(len(spans)) if spans.scores is None else spans.scores
    lengths = spans.ends - spans.starts
    covered, owners = _tokens_in(spans), owners_of(bounds_of(lengths))
    wanted, places = np.unique(tokens, return_inverse=True)
    kept = np.isin(covered, wanted)
    found = np.zeros((len(wanted), len(spans.labels)), dtype=np.float32)
    cells = wanted.searchsorted(covered[kept]), spans.label_ids[owners[kept]]
    np.maximum.at(found, cells, np.nan_to_num(scores, nan=1).clip(0, 1)[owners[kept]])
    return found[places]


def _tokens_in(spans: Spans) -> Ints:
    return ranges_from(spans.starts, bounds_of(spans.ends - spans.starts)).astype(
        np.int32
    )


def learn_redaction(
    table: VoteTable,
    marginals: Mapping[str, Spans],
    settings: SearchSettings,
    labels: Sequence[str],
) -> RedactionScores | None:
    """marginals: by member, on the table's text. None if no text was held out."""
    from scipy.optimize import nnls

    with warnings.catch_warnings(action="ignore"):  # the vote has given them
        part = fair_part(table, settings)
    if part.table is None or part.unscored:
        return None
    fair, maps = np.isin(table.folds, part.table.folds), settings.label_maps
    gold, random = table.corpus, np.random.default_rng(0)
    entities, is_fair = gold.entities.with_labels(labels), gold.text.tokens_of(fair)
    is_new = _is_new(entities, table)
    order = random.permutation(np.flatnonzero(is_fair[entities.starts]))
    order = order[np.argsort(~is_new[order], kind="stable")][:_MOST_ENTITIES]
    sample = entities.take(order)
    words = random.permutation(np.flatnonzero(is_fair & ~gold.unknown))[:_MOST_WORDS]
    tokens, lengths = np.append(_tokens_in(sample), words), sample.ends - sample.starts
    truth = token_scores(replace(entities, scores=None), tokens)
    own = {each.name: maps.get(each.name, {}) for each in table.members}
    given = np.stack(
        [
            token_scores(
                marginals.get(name, spans).with_labels(labels, own[name]), tokens
            )
            for name, spans in table.spans.items()
        ]
    )
    known = [mapped_labels(each.labels, own[each.name]) for each in table.members]
    weights = np.array([[x in each for x in labels] for each in known], np.float32)
    is_learned = np.array([not each.is_rules for each in table.members])
    for label in np.flatnonzero(truth.any(axis=0)):
        # A rule's match, and any span of a label that the gold lacks, is always hidden.
        if (voters := is_learned & (weights[:, label] > 0)).any():
            fitted = (
                nnls(given[voters, :, label].T, truth[:, label])[0] + LEAST_MARGINAL
            )
            # Half is shared evenly, so that a span of any member counts for something.
            weights[voters, label] = (fitted / fitted.sum() + 1 / voters.sum()) / 2
    label_ids = np.where(truth.any(axis=1), truth.argmax(axis=1), -1).astype(np.int32)
    label_ids[: lengths.sum()] = sample.label_ids.repeat(lengths)
    return RedactionScores(
        tuple(labels),
        table.names,
        weights,
        {
            each.name: each.model or ""
            for each in table.members
            if each.name in marginals
        },
        np.einsum("mtl,ml->tl", given, weights).astype(np.float16),
        label_ids,
        bounds_of(lengths),
        is_new[order],
    )


def _is_new(entities: Spans, table: VoteTable) -> Mask:
    """Those whose names were no entity in the text that their members learned from."""
    text, learned = table.corpus.text, defaultdict(set)
    folds = table.folds[owners_of(text.sentence_bounds)[entities.starts]].tolist()
    named = list(zip(map(str.lower, names_of(entities, text)), folds, strict=True))
    for name, fold in named:
        learned[name].add(fold)
    return np.array(
        [learned[name] <= {fold, table.dev_fold} for name, fold in named], bool
    )
