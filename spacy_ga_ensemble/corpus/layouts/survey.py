"""What the first records of a file show about which fields to read."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from spacy_ga_ensemble.corpus.layouts.fields import (
    Fields,
    as_text,
    fields_for,
    has_words,
    is_flat,
    is_plain_list,
    is_sentence,
    listed_tags,
    text_field,
)
from spacy_ga_ensemble.corpus.layouts.mentions import (
    has_offsets,
    is_blank,
    is_span,
    lists_objects,
)
from spacy_ga_ensemble.corpus.markup import has_markup
from spacy_ga_ensemble.corpus.names import (
    fitness,
    is_common_label,
    looks_like_label,
    names_for,
)
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tag_spelling import is_entity_tag

_ANNOTATION_ROLES = ("tags", "spans", "other spans")
_TAG_SIGN = re.compile(r"O\b|[A-Z][-_]")


def with_found_fields(sample: Sequence[Fields], source: SourceFile) -> SourceFile:
    """The source with fields chosen by what they hold, where no usual name does."""
    columns = dict(source.columns)
    found: Counter[str] = Counter(
        name
        for record in sample
        for name, value in record.items()
        if value and type(value) is not int and holds_entities(value)
    )
    names = list({name: None for record in sample for name in record})
    usual = {name for role in _ANNOTATION_ROLES for name in names_for(role, names)}
    is_alone = not usual and all(fitness(name, source) <= 0 for name in names)
    best = max(
        (name for name in found if fitness(name, source) >= 0 or is_alone),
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
    if best not in usual:
        is_hidden = best and (fitness(best, source) or not is_settled)
    else:  # spans under a name that is usual only for tags
        is_hidden = best in names_for("tags", names) and not names_for("spans", names)
        is_hidden = is_hidden and any(lists_objects(r.get(best or "")) for r in sample)
    if best and is_hidden:
        columns.setdefault("tag", best)
    has_text = any(has_words(record, source) for record in sample)
    # Beside the sentence that holds it, a "text" is an entity's own.
    longer = names_for("text", names)[1:]
    if "text" in names and longer and all(_is_part(r, longer[0]) for r in sample):
        has_text = False
    if not has_text and (wordiest := _wordiest(sample, {*found, columns.get("tag")})):
        columns.setdefault("word", wordiest)
    return replace(source, columns=columns)


def holds_entities(value: Any) -> bool:
    """Whether a value is tags or spans on its own evidence."""
    if not isinstance(value, list | dict) and not _TAG_SIGN.search(str(value)):
        return False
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
                isinstance(items, list) and looks_like_label(key)
                for key, items in value.items()
            ) or any(holds_entities(value[n]) for n in names_for("spans", value))
    return False


def _is_part(record: Fields, whole: str) -> bool:
    text, sentence = record.get("text") or "", record.get(whole)
    are_texts = isinstance(text, str) and isinstance(sentence, str)
    return are_texts and is_flat(record) and text in record[whole]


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
    return names if any(map(looks_like_label, names)) else []


def tags_field(sample: Sequence[Fields], source: SourceFile) -> str | None:
    """The field that has a tag for each token, if the first records have one."""
    found = ((n, r[n]) for r in sample[:20] for n in fields_for("tags", r, source))
    return next((name for name, value in found if listed_tags(value)), None)


def marked_field(sample: Sequence[Fields], source: SourceFile) -> str | None:
    """The field whose text has its entities marked in place, if no other has them."""
    if not source.needs_tags or any(
        isinstance(record[name], list | dict) or listed_tags(record[name])
        for record in sample
        for name in (*fields_for("tags", record, source), *names_for("spans", record))
    ):
        return None
    found = Counter(
        name
        for record in sample
        for name, value in record.items()
        if isinstance(value, str) and has_markup(value)
    )
    chosen = source.columns.get("tag")
    names = [name for name in found if 4 * found[name] >= len(sample)]
    return next((name for name in names if chosen in (None, name)), None)
