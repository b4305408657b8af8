"""Members' votes on gold text.

A vote table has what each said about text that it was not fitted on, and weights are
learned from it. A trial also has the ensemble's entities, to be scored and examined.
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Mask
from spacy_ga_ensemble.core.errors import MAX_MEMBERS, EnsembleError, check_member_names
from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.core.scoring import matches
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import (
    State,
    StoredFormat,
    checked_array,
    checked_bounds,
    require,
)
from spacy_ga_ensemble.core.text import LabelledText, Strings, Text
from spacy_ga_ensemble.corpus.label_maps import mapped_labels
from spacy_ga_ensemble.voting.electorate import Voter

TABLE_FILE = "vote-table.zip"
_FORMAT = StoredFormat("vote table", 1)


def work_folder(pipeline: Path) -> Path:
    """`DIR.work`, beside the pipeline's folder."""
    if pipeline.name in ("", ".."):
        pipeline = pipeline.resolve()
    return pipeline.with_name(f"{pipeline.name}.work")


def check_members(names: Collection[str]) -> None:
    """Refuse names that a vote cannot have, or too few or many of them."""
    if not 1 <= len(names) <= MAX_MEMBERS:
        raise EnsembleError(
            f"A vote takes from 1 to {MAX_MEMBERS:,} members, not {len(names):,}."
        )
    check_member_names(names)
    name, count = Counter(list(names)).most_common(1)[0]
    if count > 1:
        raise EnsembleError(f"{count} members are named {name!r}.")


@dataclass(frozen=True, eq=False)
class MemberVotes:
    """One member's held-out spans, in its own labels, before any label map."""

    name: str
    labels: tuple[str, ...]  # the labels it knows; it abstains on the rest
    spans: Spans
    fit_seconds: float = 0.0  # CPU time
    tag_seconds: float = 0.0  # CPU time to tag the table's text
    model: str | None = None  # the fingerprint of its final model, if it is one of ours
    is_rules: bool = False
    # Only for one that may have learned the text: its votes on a copy whose rare words
    # are respelt, and the held-out F1 that it was saved with.
    disguised: Spans | None = None
    saved_f1: float | None = None

    @property
    def is_fitted(self) -> bool:
        """Whether it was fitted for this table, and so saw no text that it votes on."""
        return bool(self.fit_seconds or self.model)

    def within(self, tokens: Mask) -> "MemberVotes":
        disguised = None if self.disguised is None else self.disguised.within(tokens)
        return replace(self, spans=self.spans.within(tokens), disguised=disguised)


@dataclass(frozen=True, eq=False)
class VoteTable:
    """Gold text, its folds, and each member's votes on it."""

    corpus: LabelledText
    folds: Ints  # (sentences,)
    members: tuple[MemberVotes, ...]
    dev_fold: int | None = None  # the fold that holds the dev set
    # Whether the folds' members went without the teacher that the saved ones had.
    is_untaught: bool = False

    def __post_init__(self) -> None:
        check_members(self.names)
        if len(self.folds) != self.corpus.text.sentence_count:
            raise EnsembleError(
                f"The vote table has {len(self.folds)} fold ids for "
                f"{self.corpus.text.sentence_count} sentences."
            )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(member.name for member in self.members)

    @property
    def spans(self) -> dict[str, Spans]:
        return {member.name: member.spans for member in self.members}

    @property
    def dev_sentences(self) -> Mask:
        return self.folds == (-1 if self.dev_fold is None else self.dev_fold)

    def select(self, sentences: Mask) -> "VoteTable":
        tokens = self.corpus.text.tokens_of(sentences)
        members = [member.within(tokens) for member in self.members]
        corpus, folds = self.corpus.select(sentences), self.folds[sentences]
        return replace(self, corpus=corpus, folds=folds, members=tuple(members))

    def with_dev(self, dev: "VoteTable") -> "VoteTable":
        """Append the same members' votes on a dev set, as one more fold."""
        offset = len(self.corpus.text)
        first, second = self.corpus.text, dev.corpus.text
        text = Text(
            Strings.from_list(first.words.to_list() + second.words.to_list()),
            np.append(first.sentence_bounds, second.sentence_bounds[1:] + offset),
            np.append(first.document_bounds, second.document_bounds[1:] + offset),
        )
        corpus = LabelledText(
            text,
            _joined(self.corpus.entities, dev.corpus.entities, offset),
            np.append(self.corpus.unknown, dev.corpus.unknown),
        )
        on_dev = {member.name: member for member in dev.members}
        members = [
            MemberVotes(
                member.name,
                tuple(sorted({*member.labels, *on_dev[member.name].labels})),
                _joined(member.spans, on_dev[member.name].spans, offset),
                member.fit_seconds + on_dev[member.name].fit_seconds,
                member.tag_seconds + on_dev[member.name].tag_seconds,
                member.model,
                member.is_rules,
                member.disguised,
                member.saved_f1,
            )
            for member in self.members
        ]
        dev_fold = int(self.folds.max(initial=-1)) + 1
        folds = np.append(self.folds, np.full_like(dev.folds, dev_fold))
        return VoteTable(corpus, folds, tuple(members), dev_fold, self.is_untaught)

    def fingerprint(self) -> str:
        """Identifies the text and the votes, whatever their order and timings."""
        members = sorted(self.members, key=lambda member: member.name)
        digest = hashlib.sha256(ascii(self.corpus.text.words.to_list()).encode())
        named = [("", self.corpus.entities), *((m.name, m.spans) for m in members)]
        for name, spans in named:
            digest.update(ascii((name, spans.labels)).encode())
            digest.update(spans.rows.astype("<i4").tobytes())
        return digest.hexdigest()[:16]

    def save(self, path: Path) -> None:
        text = self.corpus.text
        state = {
            "words": list(text.words.distinct),
            "word_ids": text.words.ids.astype(np.int32),
            "sentence_bounds": text.sentence_bounds.astype(np.int32),
            "document_bounds": text.document_bounds.astype(np.int32),
            "entities": _spans_state(self.corpus.entities),
            "unknown": self.corpus.unknown,
            "folds": self.folds.astype(np.int32),
            "dev_fold": self.dev_fold,
            "is_untaught": self.is_untaught,
            "members": [
                {k: _spans_state(v) if isinstance(v, Spans) else v for k, v in own}
                for own in (vars(each).items() for each in self.members)
            ],
        }
        write_whole(path, _FORMAT.dump(state))

    @classmethod
    def load(cls, path: Path) -> "VoteTable":
        return _FORMAT.load(path.read_bytes(), path, _build_table)


def _joined(first: Spans, second: Spans, offset: int) -> Spans:
    return Spans.concatenate([first, second.shifted(offset)])


def _spans_state(spans: Spans) -> State:
    return {
        "labels": list(spans.labels),
        "rows": spans.rows.astype(np.int32),
        "scores": None if spans.scores is None else spans.scores.astype(np.float32),
    }


def _strings(values: list[str]) -> tuple[str, ...]:
    require(all(isinstance(value, str) for value in values), "a name is not text")
    return tuple(values)


def _build_spans(state: State, token_count: int) -> Spans:
    rows = checked_array(state, "rows", np.int32, (None, 3))
    scores = None
    if state["scores"] is not None:
        scores = state["scores"]  # where NaN says that a span has none
        known = {"scores": np.where(np.isnan(scores), np.float32(1), scores)}
        checked_array(known, "scores", np.float32, (len(rows),))
    spans = Spans(_strings(state["labels"]), rows, scores)
    placed = (spans.starts < spans.ends) & (spans.ends <= token_count)
    labelled = spans.label_ids < len(spans.labels)
    require((rows >= 0).all() and (placed & labelled).all(), "a span is out of range")
    return spans


def _build_table(state: State) -> VoteTable:
    words = _strings(state["words"])
    ids = checked_array(state, "word_ids", np.int32, (None,), (0, len(words)))
    text = Text(
        Strings(words, ids),
        checked_bounds(state, "sentence_bounds", len(ids)),
        checked_bounds(state, "document_bounds", len(ids)),
    )
    corpus = LabelledText(
        text,
        _build_spans(state["entities"], len(ids)),
        checked_array(state, "unknown", np.bool_, (len(ids),)),
    )
    members = [
        MemberVotes(
            _strings([member["name"]])[0],
            _strings(member["labels"]),
            _build_spans(member["spans"], len(ids)),
            float(member["fit_seconds"]),
            float(member["tag_seconds"]),
            _strings([member.get("model") or ""])[0] or None,
            bool(member.get("is_rules")),
            member.get("disguised") and _build_spans(member["disguised"], len(ids)),
            member.get("saved_f1") and float(member["saved_f1"]),
        )
        for member in state["members"]
    ]
    sentences = text.sentence_count
    folds = checked_array(state, "folds", np.int32, (sentences,), (0, sentences + 1))
    dev_fold = None if state["dev_fold"] is None else int(state["dev_fold"])
    is_untaught = bool(state.get("is_untaught"))
    return VoteTable(corpus, folds, tuple(members), dev_fold, is_untaught)


@dataclass(frozen=True, eq=False)
class Trial:
    """What an ensemble made of a labelled text."""

    gold: LabelledText
    text: Text  # as the members saw it, with no sentence mended around a gold entity
    members: tuple[MemberVotes, ...]
    entities: Spans  # the final ones, after any post-processing

    @cached_property
    def spans(self) -> dict[str, Spans]:
        return {member.name: member.spans for member in self.members}

    def judged(self, spans: Spans) -> tuple[Spans, Mask]:
        """The spans that touch no unknown token, and which of those are correct."""
        spans = spans.take(~spans.touching(self.gold.unknown))
        return spans, matches(spans, self.gold.entities)

    def mapped(self, voters: Sequence[Voter]) -> dict[str, Spans]:
        """Each member's spans after its label map."""
        label_maps = {voter.name: voter.label_map for voter in voters}
        mapped = {}
        for name, spans in self.spans.items():
            renamed = label_maps.get(name, {})
            labels = sorted(mapped_labels(spans.labels, renamed))
            mapped[name] = spans.with_labels(labels, renamed)
        return mapped
