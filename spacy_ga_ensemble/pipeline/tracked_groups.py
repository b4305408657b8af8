"""A `doc.spans` whose groups stay on their text when tokens are merged or split.

spaCy's retokenizer leaves span groups as they were, and offers no hook. So the groups
are put right when something next asks for one, as every way of saving a Doc does. Ours
are not even made until then, since most callers read only `doc.ents`.

This is the only module that rests on spaCy's internals. It checks them when imported.
"""

import struct
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import spacy
import srsly
from spacy.attrs import ENT_IOB, HEAD, IDX, LEMMA, LENGTH, NORM, SENT_START
from spacy.tokens import Doc, Span, SpanGroup
from spacy.tokens._dict_proxies import SpanGroups
from spacy.vocab import Vocab

from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.tags import IOB_BEGIN, IOB_INSIDE
from spacy_ga_ensemble.corpus.doc_batch import END_CHAR, START_CHAR, TOKEN, DocBatch

_INHERITED = ["TAG", "POS", "MORPH", "DEP", "ENT_TYPE", "ENT_KB_ID", "ENT_ID"]
_OF_THE_DOC = ["cats", "user_data", "user_hooks", "user_span_hooks", "user_token_hooks"]
# A span in `SpanGroup.to_bytes`: three hashes, its tokens and its characters.
_STORED_SPAN = struct.Struct(">QQQllll")


class Written:
    """A component's spans in a whole batch, from which each Doc's group is made."""

    def __init__(self, spans: Spans, batch: DocBatch, attrs: dict[str, Any]) -> None:
        self.spans, self.attrs = spans, attrs
        # Not the batch itself, with all that was computed from it.
        self._places, self._bounds = batch.places, batch.text.document_bounds

    @cached_property
    def _placed(self) -> tuple[list[int], Ints]:
        """Each Doc's first span, and each span's ends as a token and a character."""
        spans = self.spans
        firsts, lasts = self._places[spans.starts], self._places[spans.ends - 1]
        starts = firsts[:, TOKEN], firsts[:, START_CHAR]
        ends = lasts[:, TOKEN] + 1, lasts[:, END_CHAR]
        cuts = spans.starts.searchsorted(self._bounds).tolist()
        return cuts, np.array([*starts, *ends, spans.label_ids]).T

    def group(self, doc: Doc, number: int, name: str) -> SpanGroup:
        (cuts, rows), labels = self._placed, self.spans.labels
        own = slice(cuts[number], cuts[number + 1])
        attrs = {"labels": list(labels), **self.attrs}
        if self.spans.scores is not None:
            attrs["scores"] = self.spans.scores[own].tolist()
        group = SpanGroup(doc, name=name, attrs=attrs)
        # A group copies what it is given, so one `Span`, slow to make, serves for all.
        span: Any = Span(doc, 0, 0)
        for row in rows[own].tolist():
            span.start, span.start_char, span.end, span.end_char, label = row
            span.label = doc.vocab.strings.add(labels[label])
            group.append(span)
        return group


class Unread(NamedTuple):
    """In place of a group that nothing has asked for, and so none has changed."""

    written: Written
    number: int  # the Doc's, in the batch

    @property
    def attrs(self) -> dict[str, Any]:
        return self.written.attrs


class TrackedGroups(SpanGroups):
    # Our groups, and whether the tokens have changed since each was written.
    is_retokenized: dict[str, bool]
    _token_starts: bytes
    _tokens_key: object

    @classmethod
    def of(cls, doc: Doc, tokens_key: object = None) -> "TrackedGroups":
        """Calls with the same `tokens_key` vouch that the tokens have not changed."""
        groups = cast(TrackedGroups, doc.spans)
        if not isinstance(doc.spans, cls):
            cls._adopt(groups, doc)
        elif tokens_key is None or tokens_key is not groups._tokens_key:
            groups._follow_tokens()
        groups._tokens_key = tokens_key
        return groups

    def put(self, name: str, group: Unread) -> None:
        self.data[name], self.is_retokenized[name] = group, False

    @classmethod
    def _adopt(cls, groups: "TrackedGroups", doc: Doc) -> None:
        groups.__class__ = cls  # `doc.spans` itself is read-only
        groups.is_retokenized, groups._tokens_key = {}, None
        groups._token_starts = doc.to_array(IDX).tobytes()

    def copy(self, doc: Doc | None = None) -> "TrackedGroups":
        """`Doc.copy` calls this, and the copy may be retokenized in its turn."""
        groups = cast(TrackedGroups, super().copy(doc))
        self._adopt(groups, groups._ensure_doc())
        groups.is_retokenized = dict(self.is_retokenized)
        return groups

    def __getitem__(self, key: str) -> SpanGroup:
        self._follow_tokens()
        return self._made(key)

    def __setitem__(self, key: str, value: Any) -> None:
        self._follow_tokens()
        self.is_retokenized.pop(key, None)
        super().__setitem__(key, value)

    def __delitem__(self, key: str) -> None:
        self.is_retokenized.pop(key, None)
        super().__delitem__(key)

    def __repr__(self) -> str:
        return repr(dict(self))

    def _made(self, key: str) -> SpanGroup:
        if isinstance(group := self.data[key], Unread):
            if (doc := self.doc_ref()) is None:
                doc = Doc(Vocab())  # spaCy's groups keep their `attrs` past their Doc
            self.data[key] = group.written.group(doc, group.number, key)
        return self.data[key]

    def _follow_tokens(self) -> None:
        doc = self.doc_ref()
        if doc is None or (starts := doc.to_array(IDX).tobytes()) == self._token_starts:
            return
        self._token_starts, self._tokens_key = starts, None
        self.is_retokenized = dict.fromkeys(self.is_retokenized, True)
        for name in self.data:
            _realign(self._made(name), doc, np.frombuffer(starts, dtype=np.int64))


def is_unread(doc: Doc, name: str, spans: Spans, number: int) -> bool:
    """Whether the group still stands for these spans, in the Doc of this number."""
    if not isinstance(group := doc.spans.data.get(name), Unread):
        return False
    return group.written.spans is spans and group.number == number


def group_attrs(doc: Doc) -> dict[str, dict[str, Any]]:
    """Each group's `attrs`, which may lack its labels and scores. It makes no group."""
    return {name: group.attrs for name, group in doc.spans.data.items()}


def split_tokens(doc: Doc, offsets: Iterable[int]) -> None:
    """Make a token start at each offset that is inside one. Spans keep their text.

    spaCy's retokenizer passes over the whole Doc for each split, so the Doc is filled
    anew instead. A token's first part takes its place in sentences and in a parse.
    """
    old, lengths = doc.to_array([IDX, LENGTH]).T.astype(np.int64)
    cuts = np.setdiff1d(np.fromiter(offsets, np.int64), old)
    cuts = cuts[cuts < (old + lengths)[old.searchsorted(cuts) - 1]]
    if not len(cuts):
        return
    starts, text, groups = np.union1d(old, cuts), doc.text, TrackedGroups.of(doc)
    sources, firsts = old.searchsorted(starts, "right") - 1, starts.searchsorted(old)
    following = np.append(starts[1:], len(text))
    ends = np.minimum((old + lengths)[sources], following)
    is_parsed, is_later = doc.has_annotation("DEP"), starts > old[sources]
    names = [HEAD if is_parsed else SENT_START, ENT_IOB, NORM, LEMMA, *_INHERITED]
    values = doc.to_array(names).view(np.int64)[sources]
    if is_parsed:
        heads = np.where(is_later, sources, sources + values[:, 0])
        values[:, 0] = firsts[heads] - np.arange(len(starts))
    else:
        values[is_later, 0] = -doc.has_annotation("SENT_START")
    values[is_later & (values[:, 1] == IOB_BEGIN), 1] = IOB_INSIDE
    values[np.isin(sources, sources[is_later]), 2:4] = 0
    kept = {name: getattr(doc, name) for name in _OF_THE_DOC}
    if len(doc.tensor) == len(doc):
        kept["tensor"] = doc.tensor[sources]
    words = [text[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
    Doc.__init__(doc, doc.vocab, words, (ends < following).tolist())
    doc.from_array(names, values.view(np.uint64))
    for name, value in kept.items():
        setattr(doc, name, value)
    tracked = TrackedGroups.of(doc)
    tracked.data, tracked.is_retokenized = groups.data, groups.is_retokenized
    for group in tracked.values():
        _realign(group, doc, starts)


def _realign(group: SpanGroup, doc: Doc, token_starts: Any) -> None:
    """A span grows to take in the whole of a merged token, and keeps its score.

    Only the stored form still has its characters: reading a span counts them anew.
    """
    attrs, group.attrs = group.attrs, {}  # type: ignore[misc]
    stored, spans = srsly.msgpack_loads(group.to_bytes()), []
    for *hashes, start, end, start_char, end_char in map(
        _STORED_SPAN.unpack, stored["spans"]
    ):
        is_empty = start == end
        start = end = int(token_starts.searchsorted(start_char))
        if not is_empty:
            start = int(token_starts.searchsorted(start_char, "right")) - 1
            end = int(token_starts.searchsorted(end_char))
        span = doc[start:end]
        spans.append(
            _STORED_SPAN.pack(*hashes, start, end, span.start_char, span.end_char)
        )
    group.from_bytes(srsly.msgpack_dumps(stored | {"spans": spans}))
    group.attrs = attrs  # type: ignore[misc]


def _check_spacy() -> None:
    """Follow one span through a merge and a split, so that a change in spaCy shows."""
    message = (
        f"spaCy {spacy.__version__} keeps span groups in a way that spacy_ga_ensemble "
        "does not know. Install a release that it requires; `pip check` names them."
    )
    try:
        doc = Doc(Vocab(), words=["a", "bc", "d", "ef"])
        TrackedGroups.of(doc)["group"] = [Span(doc, 3, 4, "LABEL")]
        with doc.retokenize() as retokenizer:
            retokenizer.merge(doc[:2])
        copied = doc.copy()
        split_tokens(copied, [3])
        found = [(s.start, s.text, s.label_) for s in copied.spans["group"]]
    except Exception as error:
        raise ImportError(message) from error
    if found != [(3, "ef", "LABEL")]:
        raise ImportError(message)


_check_spacy()
