"""Word vectors as a few integers each, which any learner can use as features.

The vectors come from a spaCy pipeline, or are learned here from raw text.
"""

from dataclasses import dataclass

import numpy as np
import spacy

from spacy_ga_ensemble.core.arrays import Floats, Ints, Keys, bounds_of, owners_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import warn
from spacy_ga_ensemble.core.files import hidden
from spacy_ga_ensemble.core.hashing import EDGE
from spacy_ga_ensemble.core.registry import TEMPLATES
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.core.text import LabelledText, Strings, Text
from spacy_ga_ensemble.corpus.doc_batch import DocBatch, batches
from spacy_ga_ensemble.corpus.token_rules import split_at_dandas
from spacy_ga_ensemble.features.context import CONTEXT, case_habits
from spacy_ga_ensemble.features.lexicons import Lexicon, LexiconSource
from spacy_ga_ensemble.features.source import Column
from spacy_ga_ensemble.features.spelling import FOLDED, SPELLING, spell, spelling_of
from spacy_ga_ensemble.taggers.learner import fit_quietly

_CLUSTER_COUNTS = (32, 128, 512, 2048)
# Each further code clusters what the ones before it left unexplained, so that
# together they say where in its cluster a word lies.
_RESIDUAL_CODES = 12
FIELDS = (
    *(f"cluster{count}" for count in _CLUSTER_COUNTS),
    *(f"residual{number}" for number in range(_RESIDUAL_CODES)),
)

_RESIDUAL_CENTRES = 32
_DIMENSIONS = 96
_FITTED_WORDS = 50_000
_WORDS_PER_CLUSTER = 3
_ROWS_AT_ONCE = 4096

_CONTEXT_DIMENSIONS = 50
# What is counted as a word's context: a field of `Spelling`, and an offset.
_CONTEXTS = (
    *(("folded", offset) for offset in (-2, -1, 1, 2)),
    *(("shape", offset) for offset in (-1, 0, 1)),
    *(("suffix2", offset) for offset in (-1, 1)),
)
# As in Levy, Goldberg & Dagan (2015): it stops rare contexts from dominating.
_CONTEXT_SMOOTHING = 0.75

# The three likeliest labels, each with its probability; then the first more coarsely.
GUESS_FIELDS = ("guess1", "guess2", "guess3", "guess")

RANKS = 3
_FINE_STEPS = (0.02, 0.08, 0.2, 0.4, 0.6, 0.8, 0.92)
_COARSE_STEPS = (0.6, 0.85)
# So low that training words are guessed little better than new ones. Members would
# otherwise trust the guesses too much.
_INVERSE_PENALTY = 3.0
_NEVER = -30.0

MOST_TOKENS = 10_000_000  # of raw text


def fit_codebook(vectors: Floats) -> State:
    """The centres of each of `FIELDS`, from vectors in order of falling frequency."""
    points = unit_rows(vectors[:_FITTED_WORDS])
    centres = [_k_means(points, count) for count in _CLUSTER_COUNTS]
    last = centres[0]
    for _ in range(_RESIDUAL_CODES):
        points = points - last[_nearest(points, last)]
        last = _k_means(points, _RESIDUAL_CENTRES)
        centres.append(last)
    return dict(zip(FIELDS, centres, strict=True))


def codes_of(vectors: Floats, codebook: State) -> Ints:
    """(fields, words): each one's clusters, from 1, and all 0 for a zero vector."""
    points, centres = unit_rows(vectors), [codebook[field] for field in FIELDS]
    codes = [_nearest(points, each) for each in centres[: len(_CLUSTER_COUNTS)]]
    last, chosen = centres[0], codes[0]
    for each in centres[len(_CLUSTER_COUNTS) :]:
        points = points - last[chosen]
        last, chosen = each, _nearest(points, each)
        codes.append(chosen)
    return (np.array(codes) + 1) * vectors.any(axis=1)


def fit_guesser(data: LabelledText, vectors: Floats) -> Floats:
    """Logistic regression from a word's vector to its labels.

    Clusters keep little of a vector, and miss much of what tells a corpus's labels
    apart. `vectors` has a row for each distinct word, of zeros if it has no vector.
    Returns (width + 1, `O` and labels), with the bias last.
    """
    from sklearn.linear_model import LogisticRegression

    tag_set, words = TagSet(data.entities.labels), data.text.words.ids
    labels = tag_set.label_ids[tag_set.encode(data.entities, len(words))] + 1
    used = ~data.unknown & (np.count_nonzero(vectors, axis=1) > 0)[words]
    tokens = np.stack([words[used], labels[used]])
    (word, label), counts = np.unique(tokens, axis=1, return_counts=True)
    classes = max(len(data.entities.labels) + 1, RANKS)
    weights = np.zeros((vectors.shape[1] + 1, classes), dtype=np.float32)
    weights[-1] = _NEVER
    if len(seen := np.unique(label)) > 1:
        # Each word counts once, since the words that need a guess are rare.
        shares = counts / np.bincount(word, counts)[word]
        model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=200)
        fit_quietly(model, unit_rows(vectors[word]), label, sample_weight=shares)
        # Of two classes, scikit-learn gives only the second's odds over the first.
        weights[-1, seen[0]], given = 0, seen[-len(model.coef_) :]
        weights[:, given] = np.vstack([model.coef_.T, model.intercept_])
    return weights


def guesses_of(vectors: Floats, guesser: Floats) -> Ints:
    """(fields, words): the `GUESS_FIELDS`, and all 0 for a zero vector."""
    fields = np.empty((len(GUESS_FIELDS), len(vectors)), dtype=np.int32)
    for first in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        logits = unit_rows(vectors[rows]) @ guesser[:-1] + guesser[-1]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        labels = np.argsort(-odds, axis=1, kind="stable")[:, :RANKS].T
        chances = np.take_along_axis(odds.T, labels, axis=0) / odds.sum(axis=1)
        steps = np.digitize(chances, _FINE_STEPS)
        fields[:-1, rows] = np.where(steps, labels * (len(_FINE_STEPS) + 1) + steps, 0)
        coarse = np.digitize(chances[0], _COARSE_STEPS)
        fields[-1, rows] = labels[0] * (len(_COARSE_STEPS) + 1) + coarse
    return (1 + fields) * vectors.any(axis=1)


@dataclass(frozen=True)
class Unlabelled(LexiconSource, name="unlabelled"):
    """Word clusters and capitalisation habits, learned from the user's raw text."""

    path: str
    lang: str
    encoding: str
    fields = (*FIELDS, "habit")

    def saved_settings(self) -> State:
        return super().saved_settings() | {"path": hidden(self.path)}

    def read(self) -> State:
        text = self._text()
        spelling, habits = spell(text.words.distinct), case_habits(text)
        keys = habits["keys"]
        rows = keys.searchsorted(spelling[FOLDED]).clip(max=len(keys) - 1)
        vectors = _context_vectors(text, spelling, rows.astype(np.int32))
        by_frequency = np.argsort(-np.bincount(rows[text.words.ids]), kind="stable")
        codes = codes_of(vectors, fit_codebook(vectors[by_frequency]))
        return Lexicon.state(keys, [*codes, *habits["values"]])

    def values(self, batch: Batch, fitted: Lexicon) -> Keys:
        values = fitted.look_up(spelling_of(batch)[FOLDED])
        values[-1] += 1  # that a word is unseen is worth knowing
        return values

    def _text(self) -> Text:
        # Only now, since tagging needs no reader.
        from spacy_ga_ensemble.corpus.raw_text import stream_texts
        from spacy_ga_ensemble.corpus.tokenizing import piped

        nlp = spacy.blank(self.lang)
        split_at_dandas(nlp.tokenizer)
        index: dict[str, int] = {}
        ids, lengths, total = [], [], 0
        for docs in batches(piped(nlp, stream_texts(self.path, self.encoding))):
            if total >= MOST_TOKENS:
                warn(f"Only the first {MOST_TOKENS:,} tokens of {self.path} are used.")
                break
            text = DocBatch(docs).text
            known = [index.setdefault(word, len(index)) for word in text.words.distinct]
            ids.append(np.array(known, dtype=np.int32)[text.words.ids])
            lengths.append(np.diff(text.sentence_bounds))
            total += len(text)
        bounds = bounds_of(np.concatenate(lengths))
        return Text(Strings(list(index), np.concatenate(ids)), bounds, bounds)


@TEMPLATES.register("unlabelled")
def unlabelled(path: str, lang: str = "xx", encoding: str = "utf-8") -> list[Column]:
    """Clusters and capitalisation from a file or folder of raw text."""
    source = Unlabelled(str(path), lang, encoding)
    return [
        *source.across(FIELDS[:3] + FIELDS[4:8], (0, 0)),
        *source.across(["cluster32", "cluster128"], (-1, 1)),
        source.at("habit") & SPELLING.at("case") & CONTEXT.at("setting"),
    ]


def projection_for(vectors: Floats) -> Floats:
    """(dimensions, fewer): the directions in which the commonest words differ."""
    sample = unit_rows(vectors[:_FITTED_WORDS]).astype(np.float64)
    directions = np.linalg.eigh(sample.T @ sample)[1][:, ::-1]
    return directions[:, :_DIMENSIONS].astype(np.float32)


def unit_rows(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32, copy=False)


def _k_means(points: Floats, count: int) -> Floats:
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    count = max(min(count, len(points) // _WORDS_PER_CLUSTER), 1)
    model = KMeans(count, init="random", n_init=1, max_iter=12, random_state=0)
    # One thread, or the centres would depend on the machine.
    with threadpool_limits(1):
        # Words may share a vector, which leaves some clusters empty.
        return fit_quietly(model, points).cluster_centers_.astype(np.float32)


def _nearest(points: Floats, centres: Floats) -> Ints:
    half_lengths = (centres**2).sum(axis=1) / 2
    nearest = np.empty(len(points), dtype=np.int32)
    for first in range(0, len(points), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        nearest[rows] = (points[rows] @ centres.T - half_lengths).argmax(axis=1)
    return nearest


def _context_vectors(text: Text, spelling: Keys, rows: Ints) -> Floats:
    """The truncated SVD of the positive mutual information of words and contexts.

    `spelling` is (fields, distinct words), and `rows` gives each distinct word's row
    in the result.
    """
    from scipy import sparse
    from sklearn.utils.extmath import randomized_svd
    from threadpoolctl import threadpool_limits

    sentences, word_ids = owners_of(text.sentence_bounds), text.words.ids
    token_rows = rows[word_ids]
    ones = np.ones(len(word_ids), dtype=np.float32)
    blocks = []
    for field, offset in _CONTEXTS:
        keys = spelling[SPELLING.fields.index(field)]
        values, ids = np.unique(np.append(keys, EDGE), return_inverse=True)
        inside = np.roll(sentences, -offset) == sentences
        contexts = ids[np.where(inside, np.roll(word_ids, -offset), -1)]
        shape = (rows.max() + 1, len(values))
        blocks.append(sparse.csr_matrix((ones, (token_rows, contexts)), shape))
    counts = sparse.hstack(blocks).tocoo()
    by_word = np.bincount(counts.row, counts.data)
    by_context = np.bincount(counts.col, counts.data) ** _CONTEXT_SMOOTHING
    expected = by_word[counts.row] * by_context[counts.col] / by_context.sum()
    information = np.maximum(np.log(counts.data / expected), 0)
    information *= by_context[counts.col] > 1  # a context seen once joins no words
    lengths = np.sqrt(np.bincount(counts.row, information**2)) + 1e-9
    counts.data = (information / lengths[counts.row]).astype(np.float32)
    with threadpool_limits(1):
        left, strengths, _ = randomized_svd(
            counts.tocsr(), _CONTEXT_DIMENSIONS, random_state=0
        )
    return left * np.sqrt(strengths)
