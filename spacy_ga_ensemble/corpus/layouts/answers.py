"""A system's answers alone, one for each text that it was shown."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from spacy_ga_ensemble.corpus.layouts.fields import (
    Fields,
    is_plain_list,
    is_sentence,
    listed_tags,
    text_field,
    tokens_field,
)
from spacy_ga_ensemble.corpus.layouts.label_studio import is_export
from spacy_ga_ensemble.corpus.layouts.mentions import has_offsets, is_blank
from spacy_ga_ensemble.corpus.layouts.shapes import records_in, with_plain_values
from spacy_ga_ensemble.corpus.names import names_for
from spacy_ga_ensemble.corpus.source import Purpose, SourceFile

_SAMPLED = 100


def with_their_texts(
    values: Iterator[tuple[int, Any]], source: SourceFile
) -> Iterator[tuple[int, Any]]:
    """The values, each joined to its text if none of them has one."""
    if source.purpose is not Purpose.PREDICTIONS:
        return values
    sample = list(islice(values, _SAMPLED))
    values = chain(sample, values)
    if not sample or not all(_is_answer(value, source) for _, value in sample):
        return values
    answers, ways = list(values), list(source.texts())
    texts = next((texts for texts in ways if len(texts) == len(answers)), None)
    if texts is None:
        counts = " or ".join(f"{count:,}" for count in sorted(set(map(len, ways))))
        raise source.error(
            f"this file has {len(answers):,} answers without their texts, and needs "
            f'one for each document or sentence: {counts}. Give each a "text".'
        )
    return (
        (line, {**(value if _is_named(value) else {"label": value}), "text": text})
        for (line, value), text in zip(answers, texts, strict=True)
    )


def _is_named(value: Any) -> bool:
    roles = ("tags", "spans", "other spans")
    return isinstance(value, dict) and any(names_for(role, value) for role in roles)


def _lists_its_words(record: Fields, source: SourceFile) -> bool:
    lists = [value for value in record.values() if value and is_plain_list(value)]
    tagged = {len(items) for items in lists if listed_tags(items)}
    return tokens_field(record, source) is not None or any(
        len(items) in tagged and isinstance(items[0], str) and not listed_tags(items)
        for items in lists
    )


def _is_answer(value: Any, source: SourceFile) -> bool:
    """Whether a value lists entities or tags, but not all the words of their text."""
    if is_blank(value):
        return True
    if is_plain_list(value):
        return all(listed_tags([item]) for item in value)
    if isinstance(value, list):
        items = [x.values() if isinstance(x, dict) else x for x in value]
        if not all(isinstance(x, list | dict) for x in value):
            return False
        has_places = isinstance(value[0], dict) and has_offsets(value[0])
        return has_places or not any(
            cell == "O" or isinstance(cell, list | dict) for x in items for cell in x
        )
    return (
        isinstance(value, dict)
        and not text_field(value, source)
        and not _lists_its_words(with_plain_values(value, source), source)
        and not is_export(value)
        and not any(isinstance(x, str) and is_sentence(x) for x in value.values())
        and any(isinstance(x, list | dict) for x in value.values())
        and list(records_in(value, source, 0)) == [value]
    )
