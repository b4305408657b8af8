"""From entities by character offsets to entities by tokens."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from spacy_ga_ensemble.corpus.offsets import corrected_mentions
from spacy_ga_ensemble.corpus.overlaps import Placed, every_span, outermost
from spacy_ga_ensemble.corpus.records import Passage
from spacy_ga_ensemble.corpus.repairs import RepairKind, quoted
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tag_sequences import Annotation
from spacy_ga_ensemble.corpus.word_pieces import with_touching_joined

PADDED = RepairKind("span with space at an edge", "trimmed")
EMPTY = RepairKind("span with no text", "dropped", loses_span=True)
OUT_OF_RANGE = RepairKind("span outside its text", "marked unknown", loses_span=True)
INSIDE_TOKEN = RepairKind(
    "span that ends or starts inside a token", "marked unknown", loses_span=True
)


def align(
    passage: Passage, starts: Sequence[int], ends: Sequence[int], source: SourceFile
) -> Annotation:
    """starts, ends: the offsets of the text's tokens."""
    placed = _on_tokens(passage, starts, ends, source)
    if source.keeps_overlaps:
        annotation = every_span(placed, source)
    else:
        annotation = outermost(placed, len(starts), source)
    if not passage.is_complete:
        annotation.unknown = list(range(len(starts)))
    return annotation


def _on_tokens(
    passage: Passage, starts: Sequence[int], ends: Sequence[int], source: SourceFile
) -> Iterator[Placed]:
    text, is_start = passage.text, set(starts)
    mentions = corrected_mentions(passage, is_start, set(ends), source)
    for mention in with_touching_joined(mentions, is_start):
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
            yield Placed(first, last, None if fault else label, line, detail)
