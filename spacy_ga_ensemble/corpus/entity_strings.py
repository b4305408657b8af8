"""Placing entities that a file gives by their text alone, as language models do."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from spacy_ga_ensemble.corpus.limits import MAX_STRING_TOKENS
from spacy_ga_ensemble.corpus.records import Mention, Passage
from spacy_ga_ensemble.corpus.repairs import RepairKind, quoted
from spacy_ga_ensemble.corpus.source import SourceFile

NOT_FOUND = RepairKind(
    "entity string that is not whole tokens of its text", "dropped", loses_span=True
)

Run = tuple[int, int]  # a first token, and the one after the last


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
    words = [_unspaced(passage.text[start:end]) for start, end in tokens]
    strings: dict[str, dict[str | None, Mention]] = {}
    for mention in passage.mentions:
        if mention.is_string:
            labels = strings.setdefault(_unspaced(mention.quote or ""), {})
            labels.setdefault(mention.label, mention)
    exact = _places(strings, words)
    missing = [string.casefold() for string in strings if string not in exact]
    caseless = _places(missing, [word.casefold() for word in words] if missing else [])
    is_taken = bytearray(len(tokens))
    by_label: defaultdict[str | None, set[int]] = defaultdict(set)
    for string in sorted(filter(None, strings), key=len, reverse=True):
        given = strings[string].values()
        places = exact.get(string) or caseless.get(string.casefold(), [])
        for mention in () if places else given:
            detail = f"{quoted(mention.quote)}, {mention.label}"
            source.repair(NOT_FOUND, mention.line or passage.line, detail)
        # "Reed" in "Ada Reed" is a name of its own only if it stands nowhere else.
        stands_alone = source.keeps_overlaps and any(
            is_taken.find(1, first, after) < 0 for first, after in places
        )
        for first, after in places:
            run, is_free = range(first, after), is_taken.find(1, first, after) < 0
            if not (is_free or source.keeps_overlaps):
                continue
            kept = [
                m
                for m in given
                if not stands_alone or by_label[m.label].isdisjoint(run)
            ]
            for mention in kept:
                by_label[mention.label].update(run)
            is_taken[first:after] = b"\1" * (after - first)
            start, end = tokens[first][0], tokens[after - 1][1]
            mentions += [Mention(start, end, m.label, None, m.line) for m in kept]
    return mentions


def _unspaced(text: str) -> str:
    """Models close the gaps in a tokenized text, and open some in their answers."""
    return normalize("NFC", "".join(text.split())).replace("’", "'")


def _places(strings: Iterable[str], words: Sequence[str]) -> dict[str, list[Run]]:
    """The runs of words that spell each string, from one walk along the text."""
    ordered = sorted(strings)
    places = defaultdict(list)
    for first in range(len(words)):
        spelled = ""
        for last in range(first, min(first + MAX_STRING_TOKENS, len(words))):
            spelled += words[last]
            at = bisect_left(ordered, spelled)
            if at == len(ordered) or not ordered[at].startswith(spelled):
                break
            if ordered[at] == spelled:
                places[spelled].append((first, last + 1))
    return places
