"""Reviewed records of an audit, put back on the sentences that they came from."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, takewhile
from operator import eq
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from spacy.attrs import ENT_IOB
from spacy.tokens import Doc

from spacy_ga_ensemble.core.differences import Entity
from spacy_ga_ensemble.core.errors import InputError, warn
from spacy_ga_ensemble.core.tags import IOB_UNKNOWN
from spacy_ga_ensemble.corpus.corpus import Corpus
from spacy_ga_ensemble.corpus.docs import annotate
from spacy_ga_ensemble.corpus.places import Placed, placed_records
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.tag_sequences import Annotation
from spacy_ga_ensemble.corpus.token_list import Origin

_ELSEWHERE = "is about another file, or names none"
_UNCLEAR = "has no answer, or spans that overlap or cut a word"
_MISFIT = "has a span that cuts a token of the corpus (is --lang as in training?)"


@dataclass(frozen=True, eq=False)
class Revision:
    """A Doc's entities, in its tokens, before and after the corrections."""

    doc: Doc
    origin: Origin
    before: frozenset[Entity]
    after: frozenset[Entity]

    def apply(self) -> None:
        if self.before != self.after:
            unknown = np.flatnonzero(self.doc.to_array([ENT_IOB]) == IOB_UNKNOWN)
            annotate(self.doc, Annotation(sorted(self.after), unknown.tolist()))


@dataclass(frozen=True)
class _Answer:
    tokens: range  # the sentence's, in its Doc
    entities: frozenset[Entity]


class _Target:
    """A record of the corpus, which may be long and have many sentences reviewed."""

    def __init__(self, record: Placed) -> None:
        self.record, self.characters = record, record.characters

    def before(self, offset: int) -> int:
        """From an offset in the text to one in `characters`."""
        return self._filled[min(offset, len(self._filled) - 1)]

    @cached_property
    def edges(self) -> list[int]:
        return self.record.edges

    @cached_property
    def _filled(self) -> list[int]:
        return [0, *accumulate(not each.isspace() for each in self.record.text)]


def revisions_of(corpus: Corpus, reviewed: Corpus) -> tuple[list[Revision], int, int]:
    """One for each Doc, and how many sentences were reviewed and changed."""
    finder = _Finder(corpus)
    answers: dict[int, dict[int, _Answer]] = defaultdict(dict)
    skipped, disputed = defaultdict(list), 0
    for record in placed_records(reviewed):
        found = finder.find(record)
        if found is None or record.unknown:
            skipped[_UNCLEAR if found else _ELSEWHERE].append(record)
        elif answer := _answer(record, *found):
            own = answers[id(found[0].record.tokens.doc)]
            disputed += own.get(answer.tokens.start, answer) != answer
            own[answer.tokens.start] = answer
        else:
            skipped[_MISFIT].append(record)
    notes = [
        f"{len(records):,} x a record {why}, such as {_place(records[0])}: not applied."
        for why, records in skipped.items()
    ]
    if not answers:
        raise InputError(
            " ".join(["no record fits the corpus.", *notes]), reviewed.path
        )
    for note in notes:
        warn(note)
    if disputed:
        warn(
            f"{disputed:,} x a sentence was reviewed again, with other labels: the "
            "last answer counts. `adjudicate` merges several people's answers."
        )
    revisions, changed = [], 0
    for doc, origin in zip(corpus, corpus.origins, strict=True):
        starting = {e.start: (e.start, e.end, e.label_) for e in doc.ents}
        after = set(starting.values())
        for answer in answers.get(id(doc), {}).values():
            old = {starting[i] for i in answer.tokens if i in starting}
            changed += old != answer.entities
            after -= old
            after |= answer.entities
        before = frozenset(starting.values())
        revisions.append(Revision(doc, origin, before, frozenset(after)))
    return revisions, sum(map(len, answers.values())), changed


class _Finder:
    """Goes by line or id and checks the text, so a corpus may be moved or renamed."""

    def __init__(self, corpus: Corpus) -> None:
        self._by_key: dict[object, list[_Target]] = defaultdict(list)
        self._names = set()
        for record in placed_records(corpus):
            self._names.add(_path(record.file)[0])
            line = None if record.is_whole_file else int(record.lines[0])
            target = _Target(record)
            for key in ((line, str(record.id)), line, target.characters):
                self._by_key[key].append(target)

    def find(self, record: Placed) -> tuple[_Target, int] | None:
        """The corpus's record, and where in its `characters` the sentence starts."""
        meta = _meta(record)
        line, name, start = meta.get("line"), str(meta.get("id")), meta["start_char"]
        path, wanted = _path(meta.get("file")), record.characters
        keys = [(line or 0, name), (None, name), line] if meta.get("file") else []
        for key in keys:
            fitting = [
                (each, each.before(start))
                for each in self._by_key.get(key, ())
                if each.characters.startswith(wanted, each.before(start))
            ]
            if fitting:
                return max(
                    fitting, key=lambda fit: _shared(_path(fit[0].record.file), path)
                )
        if path and path[0] not in self._names:
            return None
        # The corpus was edited since, or the audit did not know the place.
        if len(copies := self._by_key.get(wanted, [])) == 1:
            return copies[0], 0
        if not path:
            return None
        raise InputError(
            f"the corpus does not have {quoted(record.text)} where this record says. "
            "If the corpus has changed since, run `audit` again.",
            record.file or "",
            int(record.lines[0]) or None,
        )


def _answer(reviewed: Placed, target: _Target, offset: int) -> _Answer | None:
    """None unless the sentence and its entities lie on whole tokens."""
    edges, first = target.edges, target.record.tokens.start
    whole = (0, len(reviewed.characters), "")
    found = []
    for start, end, label in (whole, *reviewed.entities):
        # White space has no width here, so each end moves inward past it.
        a, b = (
            bisect_left(edges, offset + start + 1) - 1,
            bisect_left(edges, offset + end),
        )
        if (edges[a], edges[b]) != (offset + start, offset + end):
            return None
        found.append((first + a, first + b, label))
    return _Answer(range(*found[0][:2]), frozenset(found[1:]))


def _meta(record: Placed) -> Mapping[str, Any]:
    meta: Any = record.fields.get("meta")
    if isinstance(meta, str):  # as a CSV export has it
        with suppress(ValueError, RecursionError):
            meta = json.loads(meta)
    # A table may give the numbers back as 3.0 or "3".
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        line = None if meta["line"] in (None, "") else int(float(meta["line"]))
        if (start := int(float(meta["start_char"]))) >= 0:
            return {**meta, "line": line, "start_char": start}
    raise InputError(
        "this record lacks the `meta` that `audit` gave it, which says where it "
        "belongs. Give the corpus first, and then the tool's export of the audit.",
        record.file or "",
        int(record.lines[0]) or None,
    )


def _path(file: object) -> Sequence[str]:
    """Its parts from the last, whichever system wrote it."""
    return PureWindowsPath(str(file)).parts[::-1] if file else ()


def _shared(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(takewhile(bool, map(eq, first, second)))


def _place(record: Placed) -> str:
    return f"{record.file}:{record.lines[0]}" if record.lines[0] else str(record.file)
