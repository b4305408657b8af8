"""Choosing among spans that overlap. No reader drops an inner entity itself."""

from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

from spacy_ga_ensemble.corpus.repairs import RepairKind
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tag_sequences import Annotation, Entity

_OPTION = ", but --spans-key keeps both"
NESTED = RepairKind("nested entity", f"the outermost is kept{_OPTION}")
DUPLICATE = RepairKind("duplicate span", "kept once")
TWO_LABELS = RepairKind("span with two labels", f"marked unknown{_OPTION}")
CROSSING = RepairKind(
    "spans that partly overlap",
    f"the longer is kept, and the rest marked unknown{_OPTION}",
)
FLATTENING = (NESTED, TWO_LABELS, CROSSING)


class Placed(NamedTuple):
    start: int
    end: int
    label: str | None  # None for tokens that become unknown
    line: int | None
    detail: str


def every_span(placed: Iterable[Placed], source: SourceFile) -> Annotation:
    """All of them, once each, in the file's order."""
    entities: dict[Entity, None] = {}
    doubted: set[int] = set()
    for start, end, label, line, detail in placed:
        if label is None:
            doubted.update(range(start, end))
        elif (start, end, label) in entities:
            source.repair(DUPLICATE, line, detail)
        else:
            entities[start, end, label] = None
    return Annotation(list(entities), sorted(doubted))


def outermost(
    placed: Iterable[Placed],
    length: int,
    source: SourceFile,
    *,
    is_layered: bool = False,
) -> Annotation:
    """The spans that can be kept together, in a text of `length` tokens.

    is_layered: whether the first of two spans on the same tokens is the outer one.
    """
    doubted = bytearray(length)
    kept: dict[tuple[int, int], str | None] = {}
    owners: list[tuple[int, int] | None] = [None] * length
    # Longest first, so that a span can meet an earlier one only at its own ends.
    for span in sorted(placed, key=lambda span: (span.start - span.end, span.start)):
        start, end = extent = span.start, span.end
        first, last = owners[start], owners[end - 1]
        if span.label is None:
            doubted[start:end] = b"\1" * (end - start)
        elif first is None and last is None:
            kept[extent] = span.label
            owners[start:end] = [extent] * (end - start)
        elif first == last and (is_layered or extent not in kept):
            source.repair(NESTED, span.line, span.detail)
        elif kept.get(extent) == span.label:
            source.repair(DUPLICATE, span.line, span.detail)
        else:
            kind = TWO_LABELS if extent in kept else CROSSING
            source.repair(kind, span.line, span.detail)
            doubted[start:end] = b"\1" * (end - start)
            if extent in kept:
                kept[extent] = None
    return Annotation(
        sorted((start, end, label) for (start, end), label in kept.items() if label),
        list(compress(range(length), doubted)),
    )
