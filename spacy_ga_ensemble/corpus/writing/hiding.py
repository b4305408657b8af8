"""A text with parts hidden, and the same parts hidden in the record around it.

A file may space a text otherwise than it was read, or cut it into tokens. So a copy of
a text is known, and its parts found, by its characters other than white space.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from spacy_ga_ensemble.corpus.json_values import decoded, starts_value
from spacy_ga_ensemble.corpus.names import is_common_label, names_for

# Not `\w`, which would cut a word at an Indic vowel sign.
WORD = re.compile(r"[^\s!-/:-@\[-`{-~¡-¿।॥\u2000-\u206f\u3000-\u303f\ufeff]+")

_FILLED = re.compile(r"[^\s\ufeff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_OFFSETS = re.compile("[0-9]{1,9} [0-9]{1,9}")
_IN_WORD = re.compile("(?<=[A-Za-z])[A-Za-z]")
_LAYOUT = re.compile(r"([\t\r\n]|\*\*|</?(?:[abiu]|br|em|span|strong)>)")
_LONGEST_SPAN = 5  # items of a list such as [0, 5, "LOC"]
# Beside tokens and spans, the fields that repeat parts of a text.
_QUOTING = re.compile(
    r"lemmas?|norms?|sents|(noun_?)?chunks|entity(_?text)?|mention|span|predictions?"
    r"|completions|drafts|suggest(ed|ions?)",
    re.I,
)


class Hidden(NamedTuple):
    start: int
    end: int
    stand_in: str  # such as [PER]


@dataclass(frozen=True)
class Redacted:
    """A text, and its parts to hide, which are in order and do not overlap."""

    text: str
    parts: Sequence[Hidden]
    mask: str | None = None  # for each hidden character, in place of the stand-ins

    def __str__(self) -> str:
        return self.between(0, len(self.text))

    def between(self, start: int, end: int) -> str:
        """What becomes of these characters. Layout within a part stays."""
        pieces: list[str] = []
        for first, last, stand_in in self._parts_in(start, end):
            pieces += self.text[start:first], self._new(self.text[first:last], stand_in)
            start = last
        return "".join(pieces) + self.text[start:end]

    def only(self, start: int, end: int) -> "Redacted":
        parts = [
            Hidden(a - start, b - start, x) for a, b, x in self._parts_in(start, end)
        ]
        return Redacted(self.text[start:end], parts, self.mask)

    def in_copy(self, pieces: Sequence[str]) -> list[str]:
        """What becomes of each piece of a copy, such as each token."""
        copy, parts = "".join(pieces), self.parts
        if parts and not copy.startswith(self.text):
            own, theirs = (
                [found.start() for found in _FILLED.finditer(each)]
                for each in (self.text, copy)
            )
            places = (
                (bisect_right(own, a - 1), bisect_right(own, b - 1), x)
                for a, b, x in parts
            )
            parts = [
                Hidden(theirs[a], theirs[b - 1] + 1, x) for a, b, x in places if a < b
            ]
        whole = Redacted(copy, parts, self.mask)
        edges = accumulate(map(len, pieces), initial=0)
        return [whole.between(*piece) for piece in pairwise(edges)]

    def moved(self, start: int, end: int) -> tuple[int, int]:
        """A span's new offsets. It takes in the whole of a stand-in that it touches."""
        if self.mask:
            return start, end
        first, last = (bisect_right(self._ends, each) for each in (start, end))
        if first < len(self.parts):
            start = min(start, self.parts[first].start)
        if last < len(self.parts) and self.parts[last].start < end:
            end, last = self.parts[last].end, last + 1
        return start + self._growth[first], end + self._growth[last]

    def scrubbed(self, other: str) -> str:
        """Another string without the hidden words, in any letter case."""

        def replaced(found: re.Match[str]) -> str:
            if found[0].isupper() and is_common_label(found[0]):
                return found[0]
            stand_in = self._words.get(found[0].lower(), self.parts[0].stand_in)
            return self._new(found[0], stand_in)

        if other in self._names:
            return self._new(other, self._names[other])
        return self._any_word.sub(replaced, other) if self._words else other

    def _parts_in(self, start: int, end: int) -> Iterator[Hidden]:
        for place in range(bisect_right(self._ends, start), len(self.parts)):
            first, last, stand_in = self.parts[place]
            if first >= end or start == end:
                return
            yield Hidden(max(first, start), min(last, end), stand_in)

    def _new(self, old: str, stand_in: str) -> str:
        pieces = _LAYOUT.split(old)
        if self.mask:
            pieces[::2] = [self.mask * len(each) for each in pieces[::2]]
            return "".join(pieces)
        return stand_in + "".join(pieces[1::2]) if old.strip() else old

    @cached_property
    def _ends(self) -> list[int]:
        return [part.end for part in self.parts]

    @cached_property
    def _growth(self) -> list[int]:
        changes = (len(self._new(self.text[a:b], x)) - b + a for a, b, x in self.parts)
        return list(accumulate(changes, initial=0))

    @cached_property
    def _names(self) -> dict[str, str]:
        return {self.text[a:b]: x for a, b, x in self.parts if b - a > 3}

    @cached_property
    def _words(self) -> dict[str, str]:
        """Without those that are likelier to be a tag or a token's number."""
        return {
            word.lower(): stand_in
            for start, end, stand_in in self.parts
            for word in WORD.findall(self.text, start, end)
            if not word.isascii() or len(word) > 1 + word.isdigit()
        }

    @cached_property
    def _any_word(self) -> re.Pattern[str]:
        # Only Latin letters bound a word, since other scripts may have no spaces.
        words = "|".join(map(re.escape, sorted(self._words, key=len, reverse=True)))
        return re.compile(rf"(?<![a-z0-9])(?<!\b[BI]-)(?:{words})(?![a-z0-9])", re.I)


def key_of(*pieces: object) -> str:
    """The same for all copies of a text."""
    text = "".join(str(each) for each in pieces if each is not None)
    return _SURROGATE.sub("\ufffd", "".join(text.replace("\ufeff", "").split()))


class Records:
    """Hides the texts wherever values hold them, and in the fields that quote them.

    changed: gets, for each field beside a text, whether anything was hidden in it.
    has_offsets: False for texts that were given as tokens, which their spans count.
    """

    def __init__(
        self, texts: Iterable[Redacted], changed: dict[str, bool], has_offsets: bool
    ) -> None:
        # A sentence may recur in a corpus. The copy with the most hidden then counts.
        ordered = sorted(texts, key=lambda text: sum(b - a for a, b, _ in text.parts))
        self._texts = {key: text for text in ordered if (key := key_of(text.text))}
        self._changed, self._has_offsets = changed, has_offsets
        self.unplaced = {key for key, text in self._texts.items() if text.parts}

    def hidden(self, value: Any, own: Redacted | None = None, depth: int = 0) -> Any:
        """The value in the same shape.

        own: the text of the record that it is in.
        depth: how far it lies inside a field that quotes the text, if it does.
        """
        if isinstance(value, dict):
            return self._in_record(value, own, depth)
        if isinstance(value, list | tuple):
            return type(value)(self._in_list(value, own, depth))
        if (copy := self._copy([value])) is not None:
            return value if copy == [str(value)] else copy[0]
        if not (depth and isinstance(value, str)):
            return value
        if (inner := decoded(value)) is value:
            if own and own.parts and own.text in value:  # as in a chat's prompt
                self.unplaced.discard(key_of(own.text))
                return str(own).join(map(own.scrubbed, value.split(own.text)))
            return (own or self._all).scrubbed(value)
        if (new := self.hidden(inner, own, depth)) == inner:
            return value
        is_python = "'" in value.partition('"')[0]
        return repr(new) if is_python else json.dumps(new, ensure_ascii=False)

    def _in_record(self, old: dict[Any, Any], own: Redacted | None, depth: int) -> Any:
        found = None if own and depth else self._text_in(old.values())
        own, depth, new = found or own, 0 if found else depth, {}
        for name, value in old.items():
            inner = depth + 1 if depth or _quotes(str(name), value) else 0
            new[name] = self.hidden(value, own, inner)
        names = [name for name in old if isinstance(name, str)]
        if depth or names_for("label", names):  # a row may be one entity
            edges = names_for("start", names)[:1] + names_for("end", names)[:1]
            self._move(old, new, edges, own)
        for name, value in old.items() if found else ():
            if not self._changed.get(name):
                is_same = new[name] is value or new[name] == value
                self._changed[name] = not is_same or bool(self._text_in([value]))
        renamed: dict[Any, Any] = {}
        for name, value in new.items():
            if depth and name in names and not name[:1].islower():  # {"Porto": "LOC"}
                name = (own or self._all).scrubbed(name)
            while name in renamed:
                name += "_"
            renamed[name] = value
        return renamed

    def _in_list(self, old: Sequence[Any], own: Redacted | None, depth: int) -> Any:
        if list(map(type, old[:3])) == [str, dict]:  # spaCy's training pairs
            own = self._text_in(old[:1]) or own
        match old:
            case [{"role": _} | {"from": _, "value": _}, *_] if own:  # a chat about it
                depth = depth or 1
        column, tokens = _tokens_of(old)
        are_tokens = len(tokens) > 1 and (depth or "" not in tokens)
        if copy := self._copy(tokens) if are_tokens else None:
            own, depth = own or self._text_in([old]), depth or 1
        new = [self.hidden(item, own, depth and depth + 1) for item in old]
        if depth > 1 and len(old) <= _LONGEST_SPAN:
            edges = [i for i, item in enumerate(old) if type(item) is int]
            self._move(dict(enumerate(old)), new, edges[:2], own)
        for i, token in enumerate(copy or ()):
            word = tokens[i] if token == str(tokens[i]) else token
            if column is None:
                new[i] = word
            else:
                new[i][column] = word
        return new

    def _move(
        self, old: dict[Any, Any], new: Any, edges: Sequence[Any], own: Redacted | None
    ) -> None:
        """If it is a span, give `new` its offsets and its text."""
        given = [str(old[name]) for name in edges]
        if not (own and self._has_offsets and _OFFSETS.fullmatch(" ".join(given))):
            return
        start, end = map(int, given)
        quotes = [name for name in old if old[name] == own.text[start:end]]
        # Numbers that cut words count something else, such as tokens.
        cuts = any(_IN_WORD.match(own.text, each) for each in (start, end))
        if start < end <= len(own.text) and (quotes or not cuts):
            for name, offset in zip(edges, own.moved(start, end), strict=True):
                new[name] = type(old[name])(offset)
            for name in quotes:
                new[name] = own.between(start, end)

    def _copy(self, pieces: Sequence[Any]) -> list[str] | None:
        """What becomes of them, if together they are one of the texts."""
        if (key := key_of(*pieces)) not in self._texts:
            return None
        self.unplaced.discard(key)
        return self._texts[key].in_copy(list(map(str, pieces)))

    def _text_in(self, values: Iterable[Any]) -> Redacted | None:
        """The longest among the values, whole or as tokens."""
        keys = []
        for value in values:
            if isinstance(value, dict):  # as Label Studio's "data"
                value = value.get("text")
            is_list = isinstance(value, list | tuple)
            keys.append(key_of(*_tokens_of(value)[1]) if is_list else key_of(value))
        return self._texts.get(max(self._texts.keys() & keys, key=len, default=""))

    @cached_property
    def _all(self) -> Redacted:
        """For a field that stands apart from its text, as in JSON by column."""
        names = {t.text[a:b]: x for t in self._texts.values() for a, b, x in t.parts}
        starts = accumulate((len(name) + 1 for name in names), initial=0)
        parts = [
            Hidden(a, a + len(n), names[n]) for a, n in zip(starts, names, strict=False)
        ]
        mask = next((text.mask for text in self._texts.values()), None)
        return Redacted(" ".join(names), parts, mask)


def _quotes(name: str, value: Any) -> bool:
    """Whether the field is one that repeats parts of its record's text."""
    name = name.replace("input_", "")
    if name.lower() in ("label", "labels") and isinstance(value, str):
        return starts_value(value)  # and not a class of the whole text
    roles = ("tokens", "spans", "other spans")
    return bool(_QUOTING.fullmatch(name)) or any(names_for(r, [name]) for r in roles)


def _tokens_of(items: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
    """The words that a list may hold, after their place in each item that has more."""
    with suppress(LookupError, TypeError):
        if isinstance(items[0], list | dict):
            first = items[0]
            column = names_for("word", first)[0] if isinstance(first, dict) else 0
            if all(type(item) is type(first) for item in items):
                return column, [item[column] for item in items]
    return None, items
