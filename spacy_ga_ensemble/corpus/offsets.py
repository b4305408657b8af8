"""Offsets as other tools count them, and as Python does."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence

from spacy_ga_ensemble.corpus.records import Mention, Passage
from spacy_ga_ensemble.corpus.repairs import RepairKind, quoted
from spacy_ga_ensemble.corpus.source import SourceFile

UTF16 = RepairKind("offsets in UTF-16 units", "converted")
LINE_ENDS = RepairKind("offsets that count other line ends", "converted")
ACCENTS = RepairKind("offsets that do not count separate accents", "converted")
MISQUOTED = RepairKind(
    "span whose offsets miss its quoted text", "marked unknown", loses_span=True
)

Convert = Callable[[int], int]

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


def corrected_mentions(
    passage: Passage, starts: Collection[int], ends: Collection[int], source: SourceFile
) -> list[Mention]:
    """The mentions in Python's counting, with those that miss their quote unknown.

    A mention fits if it covers its quoted text or, with no quote, whole tokens.
    """
    text = passage.text

    def fits(mention: Mention) -> bool:
        if mention.quote is None:
            return mention.start in starts and mention.end in ends
        return covers_quote(mention, text)

    if passage.is_placed:
        return list(passage.mentions)
    best, repair = recounted(passage, fits)
    for index, (given, mention) in enumerate(zip(passage.mentions, best, strict=True)):
        line = mention.line or passage.line
        found = text[mention.start : mention.end]
        is_checked = mention.quote is not None and mention.end <= len(text)
        if is_checked and mention.label and not fits(mention):
            source.repair(
                MISQUOTED, line, f"{quoted(found)} for {quoted(mention.quote)}"
            )
            best[index] = mention._replace(label=None)
        elif repair and given != mention:
            source.repair(repair, line, quoted(found))
    return best


def recounted(
    passage: Passage, fits: Callable[[Mention], bool]
) -> tuple[list[Mention], RepairKind | None]:
    """The mentions under the way of counting that fits the most of them."""
    best, repair = list(passage.mentions), None
    most = sum(map(fits, best))
    for kind, convert in _other_countings(passage.text) if most < len(best) else ():
        moved = _converted(passage.mentions, convert)
        if (fitting := sum(map(fits, moved))) > most:
            best, repair, most = moved, kind, fitting
    return best, repair


def from_utf16(mentions: list[Mention], text: str) -> list[Mention]:
    wide = [match.start() for match in _ASTRAL.finditer(text)]
    return _converted(mentions, _counted_as(2, wide))


def _converted(mentions: Sequence[Mention], convert: Convert) -> list[Mention]:
    return [each.moved(convert(each.start), convert(each.end)) for each in mentions]


def covers_quote(mention: Mention, text: str) -> bool:
    found = text[mention.start : mention.end]
    return mention.end <= len(text) and _same_words(found, mention.quote or "")


def _same_words(found: str, quote: str) -> bool:
    # Label Studio quotes a line break as a backslash and an n.
    found, quote = (unicodedata.normalize("NFC", text) for text in (found, quote))
    return found.split() in (quote.split(), quote.replace("\\n", " ").split())


def _other_countings(text: str) -> Iterator[tuple[RepairKind, Convert]]:
    if wide := [match.start() for match in _ASTRAL.finditer(text)]:
        yield UTF16, _counted_as(2, wide)
    if not unicodedata.is_normalized("NFC", text):
        # The text was decomposed after it was annotated.
        marks = [i for i, mark in enumerate(text) if unicodedata.combining(mark)]
        yield ACCENTS, _counted_as(0, marks)
    if returns := [match.start() for match in re.finditer("\r(?=\n)", text)]:
        yield LINE_ENDS, _counted_as(0, returns)
    elif newlines := [match.start() for match in re.finditer("\n", text)]:
        yield LINE_ENDS, _counted_as(2, newlines)


def _counted_as(units: int, positions: list[int]) -> Convert:
    """Undo a counting in which the characters at `positions` took `units` each."""
    extra = units - 1
    passed = [position + extra * i + 1 for i, position in enumerate(positions)]
    return lambda offset: offset - extra * bisect_right(passed, offset)
