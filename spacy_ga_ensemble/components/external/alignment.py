"""Character spans on the host's tokens."""

from collections.abc import Iterable
from dataclasses import dataclass

from spacy.tokens import Doc, Span

from spacy_ga_ensemble.components.external.system import CharacterSpan

ALIGNMENT_MODES = ("expand", "contract", "strict")


@dataclass(frozen=True)
class Aligned:
    spans: list[Span]
    scores: list[float | None]
    unaligned: list[str]  # the text of each span that starts or ends inside a token


def align(doc: Doc, found: Iterable[CharacterSpan], mode: str) -> Aligned:
    """Spans that land on the same tokens become one, with their highest score."""
    text = doc.text
    scores: dict[tuple[int, int, str], float | None] = {}
    unaligned = []
    for start, end, label, score in sorted(found, key=lambda span: span.score or 0):
        covered = text[start:end]
        words = covered.strip()
        start += len(covered) - len(covered.lstrip())
        end = start + len(words)
        span = doc.char_span(start, end) if words else None
        if span is None:
            unaligned.append(covered)
            if words:
                span = doc.char_span(start, end, alignment_mode=mode)
        if span is not None and span.text.strip():
            scores[span.start, span.end, label] = score
    ordered = sorted(scores)
    return Aligned(
        [Span(doc, *place) for place in ordered],
        [scores[place] for place in ordered],
        unaligned,
    )
