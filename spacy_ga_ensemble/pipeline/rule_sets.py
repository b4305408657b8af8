"""Finding the characters that a user's rules match, whatever the tokens are."""

import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import chain, product
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
import regex
from spacy.language import Language
from spacy.matcher import Matcher
from spacy.tokens import Doc

from spacy_ga_ensemble.core.arrays import bounds_of
from spacy_ga_ensemble.core.compiled import compiled_if_worthwhile
from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.hashing import key_of, normalise
from spacy_ga_ensemble.core.storage import State, StoredFormat
from spacy_ga_ensemble.corpus.marks import PlainText, find_marks
from spacy_ga_ensemble.corpus.token_rules import HANGUL, UNSPACED
from spacy_ga_ensemble.corpus.tokenizing import doc_from_offsets
from spacy_ga_ensemble.corpus.word_lists import Entry
from spacy_ga_ensemble.features.lexicons import Phrases
from spacy_ga_ensemble.pipeline.ready_rules import LIBRARIES, ready_rule

FORMAT = StoredFormat("rules", 1)
FILE = "patterns.zip"

# What one regular expression may spend on one text, and more for each character.
_SECONDS, _SECONDS_EACH = 3.0, 2e-5
_LONGEST_NAME = 200  # in pieces

# A piece is a run of letters and digits, or any other character. Korean joins particles
# to names, so each of its syllables is one, as in the scripts without spaces.
_KOREAN = rf"{HANGUL}\u1100-\u11ff"
_LETTER = rf"[\p{{L}}\p{{M}}\d--[{UNSPACED}{_KOREAN}ʼ]]"
_PIECE = regex.compile(
    rf"(?V1){_LETTER}++(?:\p{{Cf}}++{_LETTER}++)*+|(?![\s\p{{Cf}}])\X"
)
_SAME = str.maketrans("’‘ʼ`´‐‑‒–ı", "'''''----i", "\u0307\u200b\u200e\u200f")
_IN_WORD = regex.compile(rf"(?<=[{_KOREAN}])[{_KOREAN}]")
_NEGATION = regex.compile(r"['’]t\b")  # "Don't" does not name Don
# Other ways to cut a text, for a token pattern that expects `123-45-6789` in one piece.
_WORDS = (
    regex.compile(r"\w++(?:[-./@+]\w++)*+|\S"),
    regex.compile(r"""[^\s.,;:!?"'](?:[.,;:!?"']*+[^\s.,;:!?"'])*+|\S"""),
)
# In a token's regex: white space that is not in a negated class, nor all there is.
_SPACE = regex.compile(r"\[\^[^\]]*\](*SKIP)(*F)|(?<=[\w\]})].*)(?: |\\s)")


class Match(NamedTuple):
    start: int  # in characters
    end: int
    label: str  # empty for any
    rule: str  # such as "names.txt:3" or "email"
    is_name: bool = False  # whether the rule spells out these words


@lru_cache(maxsize=1 << 16)
def _key(piece: str, is_exact: bool) -> int:
    piece = piece if is_exact else piece.casefold()
    if not (piece.isascii() and piece.isalnum()):
        piece = unicodedata.normalize("NFKC", normalise(piece).translate(_SAME))
    return key_of(piece)


def name_table(entries: Sequence[Entry], file: str | Path, *, is_exact: bool) -> State:
    """The names as keys, with their lines. is_exact: whether letter case counts."""
    keys, lengths, lines = array("q"), [], []
    for line, phrase, _ in entries:
        if pieces := _PIECE.findall(phrase):
            keys.extend([_key(piece, is_exact) for piece in pieces])
            lengths.append(len(pieces))
            lines.append(line)
        if len(pieces) > _LONGEST_NAME:
            problem = f"a name has at most {_LONGEST_NAME} words and marks."
            raise InputError(f"{problem} Write one name a line.", file, line)
    bounds = bounds_of(lengths)
    with compiled_if_worthwhile(len(keys)):
        table = Phrases.state(
            np.array(keys), bounds[:-1], bounds[1:], lines, _LONGEST_NAME
        )
    return {"is_exact": is_exact, **table}


class RuleSet:
    """Each rule has a `label`, a `file`, and a `regex`, `pattern`, `ready` or table."""

    def __init__(self, rules: Sequence[State], nlp: Language) -> None:
        self.rules = list(rules)
        self.labels = tuple(sorted({rule["label"] for rule in rules} - {""}))
        # Now, since a string first added inside `memory_zone` would be evicted.
        for label in self.labels:
            nlp.vocab.strings.add(label)
        has_library = any(rule.get("ready") in LIBRARIES for rule in rules)
        self.needs_extra = "rules" if has_library else ""
        self._on_text: list[tuple[State, Any]] = []
        self._on_words: list[State] = []
        self._matcher = Matcher(nlp.vocab)  # for patterns that the Doc's tokens suit
        tables, phrases = [], defaultdict[tuple[str, str], list[Entry]](list)
        for number, rule in enumerate(rules):
            if "prefixes" in rule:
                tables.append(rule)
            elif "ready" in rule:
                self._on_text.append((rule, ready_rule(rule["ready"])))
            elif "regex" in rule:
                self._on_text.append((rule, _compiled(rule["regex"], regex.MULTILINE)))
            elif isinstance(pattern := rule["pattern"], str):
                entry = Entry(rule["line"], pattern)
                phrases[rule["label"], rule["file"]].append(entry)
            elif "'REGEX'" in repr(pattern).upper() or any(split_words(pattern, nlp)):
                self._on_words.append(rule)
            else:
                self._matcher.add(number + 1, [pattern])
        for (label, file), entries in phrases.items():
            table = name_table(entries, file, is_exact=True)
            tables.append({"label": label, "file": file, **table})
        self._tables = [(table, Phrases(table)) for table in tables]

    def find(self, doc: Doc) -> list[Match]:
        """They may overlap. None is empty, or has white space at an end."""
        if not self.rules:
            return []
        text = doc.text
        found = list(self._in_text(text))
        if (self._tables or self._on_text) and (marks := find_marks(text)):
            plain = PlainText(text, marks)
            past_marks = [
                match._replace(
                    start=int(plain.offsets.searchsorted(match.start, "right")) - 1,
                    end=int(plain.offsets.searchsorted(match.end - 1, "right")),
                )
                for match in self._in_text(plain.text)
            ]
            ends = {m.start: m.end for m in marks if m.reading}  # such as `&eacute;`
            # A mark can cut a match short, as in `o&#39;neil@acme.com`. But past the
            # end of one, a tag more often starts other text.
            taken = _taken(found)
            for match in past_marks:
                match = match._replace(end=ends.get(match.end - 1, match.end))
                places = match.start, *ends.keys() & range(match.start, match.end)
                if not taken.issuperset(product([match.rule], places)):
                    found.append(match)
        if len(self._matcher):
            found += _on_tokens(self._matcher, self.rules, doc)
        if self._on_words:
            found += self._in_words(doc)
            for words in _WORDS:
                cuts = [word.span() for word in words.finditer(text)]
                if other := doc_from_offsets(doc.vocab, text, cuts):
                    found += _further(found, self._in_words(other))
        return list(filter(None, (_stripped(match, text) for match in found)))

    def _in_text(self, text: str) -> Iterator[Match]:
        for rule, finder in self._on_text:
            if "ready" in rule:
                yield from (_match(rule, *place) for place in finder(text))
                continue
            with _time_limit(rule, len(text)) as seconds:
                places = [
                    each.span() for each in finder.finditer(text, timeout=seconds)
                ]
            yield from (
                _match(rule, start, end) for start, end in places if start < end
            )
        if self._tables and (pieces := list(_PIECE.finditer(text))):
            with compiled_if_worthwhile(len(pieces)):
                names = list(self._names(text, pieces))
            yield from names

    def _names(self, text: str, pieces: Sequence[Any]) -> Iterator[Match]:
        keys = {
            is_exact: np.array([_key(piece[0], is_exact) for piece in pieces], np.int64)
            for is_exact in {table["is_exact"] for table, _ in self._tables}
        }
        for table, phrases in self._tables:
            if table.get("if_lower_case") and not text.islower():
                continue  # only a text with no capitals leaves `rose` in doubt
            found = phrases.matches(keys[table["is_exact"]], bounds_of([len(pieces)]))
            for first, stop, line in found.tolist():
                start, end = pieces[first].start(), pieces[stop - 1].end()
                if not (_IN_WORD.match(text, start) or _NEGATION.match(text, end)):
                    name = f"{table['file']}:{line}"
                    yield Match(start, end, table["label"], name, is_name=True)

    def _in_words(self, doc: Doc) -> list[Match]:
        """spaCy's own `REGEX` has no time limit, so it gets the words that match."""
        matcher = Matcher(doc.vocab)

        @cache
        def words_of(name: str, is_extension: bool) -> set[str]:
            if is_extension:
                return {str(token._.get(name)) for token in doc}
            keys = doc.to_array("ORTH" if name.upper() == "TEXT" else name.upper())
            return {doc.vocab.strings[key] for key in set(keys.tolist())}

        def listed(token: State, seconds: float, is_extension: bool = False) -> State:
            return {
                name: listed(test, seconds, True)
                if name == "_"
                else _listed(test, words_of(name, is_extension), seconds)
                if isinstance(test, dict) and "REGEX" in map(str.upper, test)
                else test
                for name, test in token.items()
            }

        for number, rule in enumerate(self._on_words):
            with _time_limit(rule, len(doc)) as seconds:
                pattern = [listed(token, seconds) for token in rule["pattern"]]
            matcher.add(number + 1, [pattern])
        return _on_tokens(matcher, self._on_words, doc)


_compiled = lru_cache(maxsize=None)(regex.compile)


@contextmanager
def _time_limit(rule: State, size: int) -> Iterator[float]:
    seconds = _SECONDS + _SECONDS_EACH * size
    try:
        yield seconds
    except (TimeoutError, MemoryError):
        raise InputError(
            f"this regular expression took over {seconds:.0f} seconds on one text. "
            "Rewrite any repeat that can match the same text in many ways, as (a|aa)+ "
            "can.",
            rule["file"],
            rule["line"],
        ) from None


def _listed(test: State, words: set[str], seconds: float) -> State:
    """The same test of a token, with `IN` in place of `REGEX`."""
    test, deadline = {key.upper(): x for key, x in test.items()}, monotonic() + seconds
    given = test.pop("REGEX")
    for key, some in ({"IN": [given]} if isinstance(given, str) else given).items():
        searches = [_compiled(each).search for each in some]
        words = {
            word
            for word in words
            if any(s(word, timeout=max(deadline - monotonic(), 0)) for s in searches)
            == (key.upper() == "IN")
        }
    return test | {"IN": list(words.intersection(test.get("IN", words)))}


def _match(rule: State, start: int, end: int) -> Match:
    name = f"{rule['file']}:{rule['line']}" if "line" in rule else rule["file"]
    return Match(start, end, rule["label"], name)


def _on_tokens(matcher: Matcher, rules: Sequence[State], doc: Doc) -> list[Match]:
    spans = ((key, doc[start:end]) for key, start, end in matcher(doc) if start < end)
    return [_match(rules[key - 1], s.start_char, s.end_char) for key, s in spans]


def _stripped(match: Match, text: str) -> Match | None:
    whole = text[match.start : match.end]
    start = match.end - len(whole.lstrip())
    end = start + len(whole.strip())
    return match._replace(start=start, end=end) if start < end else None


def _taken(found: Iterable[Match]) -> set[tuple[str, int]]:
    return {(m.rule, at) for m in found for at in range(m.start, m.end)}


def _further(found: Iterable[Match], others: Iterable[Match]) -> list[Match]:
    """Those of another reading of the text, where their rule has found nothing yet."""
    taken = _taken(found)
    return [
        m for m in others if taken.isdisjoint(product([m.rule], range(m.start, m.end)))
    ]


def split_words(pattern: Sequence[State], nlp: Language) -> Iterator[str]:
    """The words that a pattern wants as one token each, and the tokenizer splits."""
    for name, test in chain.from_iterable(token.items() for token in pattern):
        if name.upper() in ("TEXT", "ORTH", "LOWER", "SHAPE"):
            for word in test.get("IN", ()) if isinstance(test, dict) else [test]:
                word = word.replace("d", "1") if name.upper() == "SHAPE" else word
                if all(len(nlp.make_doc(w)) > 1 for w in {word, word.title()}):
                    yield word


def is_matchable(pattern: Sequence[State], nlp: Language) -> bool:
    """False if no way of cutting a text gives a token that the pattern asks for."""
    tests = (t for token in pattern for t in token.values() if isinstance(t, dict))
    regexes = (x for test in tests for k, x in test.items() if k.upper() == "REGEX")
    return not any(_SPACE.search(x) for x in regexes if isinstance(x, str)) and all(
        any(words.fullmatch(word) for words in _WORDS)
        for word in split_words(pattern, nlp)
    )
