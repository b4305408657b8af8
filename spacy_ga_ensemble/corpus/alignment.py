"""From entities by character offsets to entities by tokens."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from spacy.attrs import IDX, LENGTH
from spacy.tokens import Doc

from spacy_ga_ensemble.corpus.offsets import corrected_mentions
from spacy_ga_ensemble.corpus.records import Passage
from spacy_ga_ensemble.corpus.repairs import NESTED, RepairKind, quoted
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tag_sequences import Annotation

PADDED = RepairKind("span with space at an edge", "trimmed")
EMPTY = RepairKind("span with no text", "dropped")
OUT_OF_RANGE = RepairKind("span outside its text", "marked unknown")
INSIDE_TOKEN = RepairKind("span that ends or starts inside a token", "marked unknown")
DUPLICATE = RepairKind("duplicate span", "kept once")
TWO_LABELS = RepairKind("span with two labels", "marked unknown")
CROSSING = RepairKind(
    "spans that partly overlap", "the longer is kept, and the rest marked unknown"
)


class _Placed(NamedTuple):
    start: int
    end: int
    label: str | None  # None for tokens that become unknown
    line: int | None
    detail: str


def align(passage: Passage, doc: Doc, source: SourceFile) -> Annotation:
    placed = list(_on_tokens(passage, doc, source))
    doubted = bytearray([not passage.is_complete]) * len(doc)
    kept: dict[tuple[int, int], str | None] = {}
    owners: list[tuple[int, int] | None] = [None] * len(doc)
    # Longest first, so that a span can meet an earlier one only at its own ends.
    for span in sorted(placed, key=lambda span: (span.start - span.end, span.start)):
        start, end = extent = span.start, span.end
        first, last = owners[start], owners[end - 1]
        if span.label is None:
            doubted[start:end] = b"\1" * (end - start)
        elif first is None and last is None:
            kept[extent] = span.label
            owners[start:end] = [extent] * (end - start)
        elif kept.get(extent) == span.label:
            source.repair(DUPLICATE, span.line, span.detail)
        elif extent in kept or first != last:
            kind = TWO_LABELS if extent in kept else CROSSING
            source.repair(kind, span.line, span.detail)
            doubted[start:end] = b"\1" * (end - start)
            if extent in kept:
                kept[extent] = None
        else:
            source.repair(NESTED, span.line, span.detail)
    return Annotation(
        sorted((start, end, label) for (start, end), label in kept.items() if label),
        [token for token, is_doubted in enumerate(doubted) if is_doubted],
    )


def _on_tokens(passage: Passage, doc: Doc, source: SourceFile) -> Iterator[_Placed]:
    text = passage.text
    offsets, lengths = doc.to_array([IDX, LENGTH]).T
    starts, ends = offsets.tolist(), (offsets + lengths).tolist()
    for mention in corrected_mentions(passage, set(starts), set(ends), source):
        start, end = max(mention.start, 0), max(min(mention.end, len(text)), 0)
        covered = text[start:end]
        label, line = mention.label, mention.line or passage.line
        detail = f"{quoted(covered)}, {label} at {mention.start} to {mention.end}"
        start += len(covered) - len(covered.lstrip())
        end = start + len(covered.strip())
        first, last = bisect_right(ends, start), bisect_left(starts, end)
        fault = None
        if not 0 <= mention.start <= mention.end <= len(text):
            fault = OUT_OF_RANGE
        elif start == end:
            fault = EMPTY
        elif (starts[first], ends[last - 1]) != (start, end):
            fault = INSIDE_TOKEN
        if label and (fault or len(covered) > end - start):
            source.repair(fault or PADDED, line, detail)
        if start < end:
            yield _Placed(first, last, None if fault else label, line, detail)
