"""What the first records of a file show: which fields to read, and how rows relate."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from spacy_ga_ensemble.corpus.annotators import SIGNATURE
from spacy_ga_ensemble.corpus.layouts import Fields, Numbered, for_each_annotator
from spacy_ga_ensemble.corpus.layouts.fields import (
    as_text,
    fields_for,
    is_plain_list,
    is_sentence,
    listed_tags,
    text_field,
    tokens_field,
)
from spacy_ga_ensemble.corpus.layouts.mentions import (
    MentionReader,
    has_offsets,
    is_blank,
    is_span,
)
from spacy_ga_ensemble.corpus.names import fitness, is_common_label, names_for
from spacy_ga_ensemble.corpus.records import Mention, Passage
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tag_spelling import is_entity_tag

_ANNOTATION_ROLES = ("tags", "spans", "other spans")


def with_found_fields(sample: Sequence[Fields], source: SourceFile) -> SourceFile:
    """The source with fields chosen by what they hold, where no usual name does."""
    columns = dict(source.columns)
    found: Counter[str] = Counter(
        name
        for record in sample
        for name, value in record.items()
        if _holds_entities(value)
    )
    names = list({name: None for record in sample for name in record})
    usual = {name for role in _ANNOTATION_ROLES for name in names_for(role, names)}
    best = max(
        (name for name in found if fitness(name, source) >= 0),
        key=lambda name: (fitness(name, source), name in usual, found[name]),
        default=None,
    )
    # A usual field that lists nothing says that there is nothing.
    is_settled = any(
        isinstance(record.get(name), list | dict)
        and not is_plain_list(record[name] or [[]])
        for record in sample
        for name in usual
    )
    if best and best not in usual and (fitness(best, source) or not is_settled):
        columns.setdefault("tag", best)
    has_text = any(text_field(r, source) or tokens_field(r, source) for r in sample)
    # Beside the sentence that holds it, a "text" is an entity's own.
    longer = names_for("text", names)[1:]
    if "text" in names and longer and all(_is_part(r, longer[0]) for r in sample):
        has_text = False
    if not has_text and (wordiest := _wordiest(sample, {*found, columns.get("tag")})):
        columns.setdefault("word", wordiest)
    return replace(source, columns=columns)


def _holds_entities(value: Any) -> bool:
    """Whether a value is tags or spans on its own evidence."""
    if tags := listed_tags(value):
        cells = set(map(str, tags))
        return len(tags) > 1 and ("O" in cells or any(map(is_entity_tag, cells)))
    match value:
        case [dict(span), *_] if "tag" not in span or names_for("label", span)[1:]:
            return is_span(span) and bool(names_for("label", span))
        case [[int(), int(), str(), *_], *_] | [[str(), int(), int(), *_], *_]:
            return True
        case [[str(), str(label)], *_]:
            return is_common_label(label)
        case dict() if not has_offsets(value):
            return any(
                isinstance(items, list) and (is_common_label(key) or key.isupper())
                for key, items in value.items()
            ) or any(_lists_spans(value[n]) for n in names_for("spans", value))
    return False


def _is_part(record: Fields, whole: str) -> bool:
    text, sentence = record.get("text") or "", record.get(whole)
    return (
        isinstance(text, str)
        and isinstance(sentence, str)
        and text in sentence
        and not any(isinstance(value, list | dict) for value in record.values())
    )


def _lists_spans(value: Any) -> bool:
    return isinstance(value, list) and _holds_entities(value)


def _wordiest(sample: Sequence[Fields], taken: set[Any]) -> str | None:
    """The field with the most different words, if it holds sentences."""
    words: dict[str, set[str]] = {}
    for record in sample:
        for name, value in record.items():
            if isinstance(value, str) and is_sentence(value):
                words.setdefault(name, set()).update(value.split())
            elif is_plain_list(value):
                words.setdefault(name, set()).update(filter(None, map(as_text, value)))
    free = [name for name in words if name not in taken]
    return max(free, key=lambda name: len(words[name]), default=None)


def label_fields(sample: Sequence[Fields], source: SourceFile) -> list[str]:
    """Fields that are named after a label, and hold the entities that have it."""
    if "tag" in source.columns or any(
        names_for(role, record) for record in sample for role in _ANNOTATION_ROLES
    ):
        return []
    filled: Counter[str] = Counter()
    found: Counter[str] = Counter()
    for record in sample:
        name = text_field(record, source)
        for key, value in record.items() if name else ():
            if key != name and not is_blank(value):
                first = value[0] if isinstance(value, list) else value
                filled[key] += 1
                found[key] += isinstance(first, list) or (
                    isinstance(first, str)
                    and first.split(",")[0].split(";")[0] in record[name or ""]
                )
    names = [name for name in filled if 2 * found[name] > filled[name]]
    return names if any(is_common_label(n) or n.isupper() for n in names) else []


def holds_span_rows(sample: Sequence[Fields], source: SourceFile) -> bool:
    """Whether the fields of a span, or lists of them, stand beside the text."""
    for record in sample:
        span = _beside_text(record, source)
        labels = names_for("label", span)
        if not labels or not is_span(span) or is_blank(span[labels[0]]):
            continue
        if has_offsets(span) and "annotation_id" not in span:
            return not _holds_entities(span[labels[0]]) or is_plain_list(
                span[labels[0]]
            )
        strings = [span[n] for n in names_for("quote", span) if n != labels[0]]
        first = strings[0] if strings else None
        first = first[0] if isinstance(first, list) and first else first
        text = record.get(text_field(record, source) or "", "")
        if isinstance(first, str) and first and first in text:
            return not isinstance(span[labels[0]], dict) and not _lists_spans(
                span[labels[0]]
            )
    return False


def read_span_rows(
    records: Iterable[Numbered], source: SourceFile
) -> Iterator[Passage]:
    """A text may stand on each of its rows, or on the first alone."""
    texts: dict[tuple[str, str, Any], tuple[int, list[Mention]]] = {}
    key = None
    for line, record in for_each_annotator(records, source):
        name = text_field(record, source)
        if name and record[name]:
            ids = [*names_for("document", record), *names_for("sentence", record)]
            key = (record[name], repr([record[n] for n in ids]), record.get(SIGNATURE))
            source.chose_field("text", name)
        elif key is None:
            raise source.error(f'expected a "text" in {quoted(record)}.', line)
        span = _beside_text(record, source)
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
