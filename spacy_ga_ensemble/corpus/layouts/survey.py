"""What the first records of a file show about which fields to read."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from spacy_ga_ensemble.corpus.counting import fits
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
    MentionReader,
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
from spacy_ga_ensemble.corpus.source import Purpose, SourceFile
from spacy_ga_ensemble.corpus.tag_spelling import is_entity_tag

ANNOTATION_ROLES = ("tags", "spans", "other spans")
NOT_ENTITIES = ("meta", "metadata", "tokens")
_TRIED = 50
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
    usual = {name for role in ANNOTATION_ROLES for name in names_for(role, names)}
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
    else:  # tags under a name that is usual only for spans, or the other way round
        kinds = {"tags": listed_tags, "spans": lists_objects}
        is_hidden = any(
            not names_for(role, names) and any(test(r.get(best or "")) for r in sample)
            for role, test in kinds.items()
        )
    if best and is_hidden:
        columns.setdefault("tag", best)
    has_text = any(has_words(record, source) for record in sample)
    # Beside the sentence that holds it, a "text" is an entity's own.
    longer = names_for("text", names)[1:]
    if "text" in names and longer and all(_is_part(r, longer[0]) for r in sample):
        has_text = False
    if not has_text and (wordiest := _wordiest(sample, {*found, columns.get("tag")})):
        columns.setdefault("word", wordiest)
    source = replace(source, columns=columns)
    if not usual and "tag" not in columns and source.needs_tags:
        free = (n for n in names if n not in NOT_ENTITIES and fitness(n, source) >= 0)
        quoting = [
            name for name in free if _points_into_text(name, None, sample, source)
        ]
        # Several such fields are one for each label.
        if len(quoting) == 1:
            columns["tag"] = quoting[0]
    return source


def _points_into_text(
    name: str, label: str | None, sample: Sequence[Fields], source: SourceFile
) -> bool:
    """Whether a field gives parts of the text: with labels, or all with `label`."""
    trial = SourceFile(source.path, purpose=Purpose.WORDS)  # which refuses nothing
    fitting = []
    for record in islice((x for x in sample if not is_blank(x.get(name))), _TRIED):
        own = text_field(record, source)
        text = record[own] if own and own != name else ""
        found = list(MentionReader(text, trial, 0).read(record[name], label))
        if not found and isinstance(record[name], str):
            fitting.append(False)
        for each in found:
            is_quoted = each.is_string and text != str(each.quote) in text
            fitting.append(is_quoted or fits(text, each.start, each.end, each.quote))
    if label:
        return 2 * sum(fitting) > len(fitting)
    return len(fitting) > 2 and sum(fitting) > 0.8 * len(fitting)


def holds_entities(value: Any) -> bool:
    """Whether a value is tags or spans on its own evidence."""
    if not isinstance(value, list | dict) and not _TAG_SIGN.search(str(value)):
        return False
    if tags := listed_tags(value):
        cells = set(map(str, tags))
        return len(tags) > 1 and ("O" in cells or any(map(is_entity_tag, cells)))
    match value:
        case [dict(span), *_]:
            labels = names_for("label", span)
            is_token = labels == ("tag",) and ("id" in span or not has_offsets(span))
            return is_span(span) and bool(labels) and not is_token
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
    names = list({name: None for record in sample for name in record})
    if "tag" in source.columns or any(names_for(x, names) for x in ANNOTATION_ROLES):
        return []
    names = [name for name in names if _points_into_text(name, name, sample, source)]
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
