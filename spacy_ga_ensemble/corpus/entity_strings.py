"""Placing entities that a file gives by their text alone, as language models do."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from spacy_ga_ensemble.corpus.records import Mention, Passage
from spacy_ga_ensemble.corpus.repairs import RepairKind, quoted
from spacy_ga_ensemble.corpus.source import SourceFile

NOT_FOUND = RepairKind(
    "entity string that is not whole tokens of its text", "dropped", loses_span=True
)


def placed_strings(
    passage: Passage, starts: Sequence[int], ends: Sequence[int], source: SourceFile
) -> list[Mention]:
    """A mention for every whole-token occurrence, the longest string first.

    starts, ends: the offsets of the text's tokens.
    """
    mentions = [mention for mention in passage.mentions if not mention.is_string]
    if len(mentions) == len(passage.mentions):
        return mentions
    tokens = [
        (a, b) for a, b in zip(starts, ends, strict=True) if passage.text[a:b].strip()
    ]
    words = [passage.text[start:end] for start, end in tokens]
    exact, caseless = _Index(words), _Index([word.casefold() for word in words])
    strings: dict[str, dict[str | None, Mention]] = {}
    for mention in passage.mentions:
        if mention.is_string:
            labels = strings.setdefault(_unspaced(mention.quote or ""), {})
            labels.setdefault(mention.label, mention)
    is_taken = bytearray(len(tokens))
    for string in sorted(filter(None, strings), key=len, reverse=True):
        given = strings[string].values()
        places = list(exact.find(string)) or list(caseless.find(string.casefold()))
        for mention in () if places else given:
            detail = f"{quoted(mention.quote)}, {mention.label}"
            source.repair(NOT_FOUND, mention.line or passage.line, detail)
        for first, after in places:
            if is_taken.find(1, first, after) < 0:
                is_taken[first:after] = b"\1" * (after - first)
                start, end = tokens[first][0], tokens[after - 1][1]
                mentions += [Mention(start, end, m.label, None, m.line) for m in given]
    return mentions


def _unspaced(text: str) -> str:
    """Models close the gaps in a tokenized text, and open some in their answers."""
    return "".join(text.split()).replace("’", "'")


class _Index:
    """Finds the runs of tokens that spell a string."""

    _KEY_LENGTH = 3

    def __init__(self, words: Sequence[str]) -> None:
        words = list(map(_unspaced, words))
        self._text = "".join(words)
        offsets = list(accumulate(map(len, words), initial=0))
        self._token_at = {offset: token for token, offset in enumerate(offsets)}
        # By their first characters, so that a long text is not read for each string.
        self._offsets: dict[str, list[int]] = {}
        for offset in offsets[:-1]:
            ends = range(offset + 1, offset + self._KEY_LENGTH + 1)
            for key in {self._text[offset:end] for end in ends}:
                self._offsets.setdefault(key, []).append(offset)

    def find(self, string: str) -> Iterator[tuple[int, int]]:
        for offset in self._offsets.get(string[: self._KEY_LENGTH], ()):
            after = self._token_at.get(offset + len(string))
            if after is not None and self._text.startswith(string, offset):
                yield self._token_at[offset], after
