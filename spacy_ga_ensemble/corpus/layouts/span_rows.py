"""Tables with one entity a row, beside the text that holds it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from spacy_ga_ensemble.corpus.layouts.annotators import SIGNATURE, for_each_annotator
from spacy_ga_ensemble.corpus.layouts.fields import (
    Fields,
    Numbered,
    fields_for,
    is_flat,
    is_plain_list,
    text_field,
)
from spacy_ga_ensemble.corpus.layouts.mentions import (
    MentionReader,
    has_offsets,
    is_blank,
    is_span,
    offset_of,
    span_value,
)
from spacy_ga_ensemble.corpus.layouts.survey import holds_entities
from spacy_ga_ensemble.corpus.names import looks_like_label, names_for
from spacy_ga_ensemble.corpus.records import Mention, Passage
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.source import SourceFile

_MOST_FIELDS = 20


def span_fields(sample: Sequence[Fields], source: SourceFile) -> dict[str, str]:
    """The field for each part of a span, by what it holds, where no name shows it."""
    text = text_field(sample[0], source) if sample else None
    if text is None or not all(map(is_flat, sample)):
        return {}

    def holds(test: Callable[..., object], *names: str) -> bool:
        rows = [row for row in sample if not is_blank(row.get(names[0]))]
        passed = [test(str(r.get(text)), *(str(r.get(n)) for n in names)) for r in rows]
        return sum(map(bool, passed)) > 0.8 * len(rows)

    names = [name for name in sample[0] if name != text][:_MOST_FIELDS]
    pairs = [pair for pair in pairwise(names) if holds(_is_extent, *pair)]
    quotes = [name for name in names if holds(_is_quote, name)]
    labels = [*fields_for("tags", sample[0], source)] if "tag" in source.columns else []
    others = (name for name in names if name not in quotes)
    labels += [name for name in others if holds(lambda _, x: looks_like_label(x), name)]
    if not labels or not (pairs or quotes):
        return {}
    found = dict(zip(("start", "end"), pairs[-1], strict=True)) if pairs else {}
    found |= {"mention": quotes[0]} if quotes else {}
    return {"text": text, **found, "label": labels[0]}


def _is_extent(text: str, first: str, second: str) -> bool:
    start, end = offset_of(first), offset_of(second)
    return start is not None and end is not None and 0 <= start < end <= len(text)


def _is_quote(text: str, cell: str) -> bool:
    return len(cell) > 1 and cell in text and cell != text


def holds_span_rows(sample: Sequence[Fields], source: SourceFile) -> bool:
    """Whether the fields of a span, or lists of them, stand beside the text."""
    for record in sample:
        span = _beside_text(record, source)
        names = names_for("label", span)
        if not names or not is_span(span) or is_blank(label := span[names[0]]):
            continue
        if has_offsets(span) and "annotation_id" not in span:
            return not holds_entities(label) or is_plain_list(label)
        first = next((span[n] for n in names_for("quote", span) if n != names[0]), None)
        first = first[0] if isinstance(first, list) and first else first
        text = record.get(text_field(record, source) or "", "")
        if isinstance(first, str) and first and first in text:
            return not (holds_entities(label) or isinstance(label, dict))
    return False


def read_span_rows(
    records: Iterable[Numbered], source: SourceFile
) -> Iterator[Passage]:
    """A text may stand on each of its rows, or on the first alone."""
    texts: dict[tuple[str, str, Any], tuple[int, list[Mention]]] = {}
    key = None
    rows = list(for_each_annotator(records, source))
    # An id that is never repeated may be the row's, and not the text's.
    row_ids = [repr(row["id"]) for _, row in rows if not is_blank(row.get("id"))]
    own_id = ["id"] if len(set(row_ids)) < len(row_ids) else []
    for number, (line, record) in enumerate(rows):
        name, span = text_field(record, source), _beside_text(record, source)
        if name and record[name]:
            ids = [*names_for("document", record), *names_for("sentence", record)]
            place = repr([record.get(each) for each in ids + own_id])
            if any(isinstance(span_value(x, span), list) for x in ("start", "quote")):
                place = str(number)  # this row has all of its text's entities
            key = record[name], place, record.get(SIGNATURE)
            source.chose_field("text", name)
        elif key is None:
            raise source.error(f'expected a "text" in {quoted(record)}.', line)
        for label in names_for("label", span)[:1]:
            source.chose_field("label", label)
        found = MentionReader(key[0], source, line).read(span)
        _, mentions = texts.setdefault(key, (line, []))
        mentions += [mention._replace(line=line) for mention in found]
    for (text, _, signature), (line, mentions) in texts.items():
        yield Passage(text, mentions, line, kept=signature and {SIGNATURE: signature})


def _beside_text(record: Fields, source: SourceFile) -> Fields:
    name = text_field(record, source)
    span = {key: value for key, value in record.items() if key != name}
    for chosen in fields_for("tags", span, source) if "tag" in source.columns else ():
        span["label"] = span.pop(chosen)
    return span
