"""Finding a record's fields, and checking what they hold."""

from collections.abc import Mapping, Sequence
from typing import Any

from spacy_ga_ensemble.corpus.json_values import whole_characters
from spacy_ga_ensemble.corpus.layouts import Fields
from spacy_ga_ensemble.corpus.records import Mention, Sentence
from spacy_ga_ensemble.corpus.repairs import NO_WORD, quoted
from spacy_ga_ensemble.corpus.source import SourceFile

_STARTS = ("start", "start_offset", "startOffset", "start_char", "begin")
_ENDS = ("end", "end_offset", "endOffset", "end_char")
_LABELS = ("label", "labels", "type", "entity_group", "entity", "tag")


def fields_for(
    role: str, usual: Sequence[str], kind: type, record: Fields, source: SourceFile
) -> list[str]:
    """The record's fields of one kind: the one that the user named, or usual ones."""
    wanted = [str(source.columns[role])] if role in source.columns else usual
    found = {name.lower(): name for name in record if isinstance(record[name], kind)}
    return [found[name.lower()] for name in wanted if name.lower() in found]


def objects_in(value: Any, what: str, source: SourceFile, line: int) -> list[Fields]:
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(x, dict) for x in value):
        raise source.error(f"expected a list of {what}, not {quoted(value)}.", line)
    return value


def mentions_of(span: Any, source: SourceFile, line: int) -> list[Mention]:
    """Read `[start, end, label]` or an object like it, which may list its labels."""
    quote = None
    if isinstance(span, dict):
        start, end, label = (
            next((span[name] for name in names if name in span), None)
            for names in (_STARTS, _ENDS, _LABELS)
        )
        if isinstance(span.get("text"), str):
            quote = whole_characters(span["text"], source, line)
    elif isinstance(span, list) and len(span) >= 3:
        start, end, label = span[:3]
    else:
        start = end = label = None
    start, end = _offset(start), _offset(end)
    labels = [_text(each) for each in (label if isinstance(label, list) else [label])]
    names = [each.strip() for each in labels if each and each.strip()]
    is_labelled = 0 < len(names) == len(labels) and "".join(names).isprintable()
    if start is None or end is None or not is_labelled:
        raise source.error(
            f"expected a span's start, end and label, but found {quoted(span)}.", line
        )
    return [Mention(start, end, name, quote) for name in names]


def sentence_of(
    columns: Mapping[str, tuple[str, Sequence[Any]]], source: SourceFile, line: int
) -> Sentence:
    """From the name and the values of the field for each role."""
    words_name, words = columns["word"]
    cells: dict[str, list[str]] = {}
    for role, (name, values) in columns.items():
        if len(values) != len(words):
            raise source.error(
                f'"{words_name}" has {len(words)} items, but "{name}" has '
                f"{len(values)}.",
                line,
            )
        texts = [_text(value) for value in values]
        if None in texts:
            wrong = quoted(values[texts.index(None)])
            raise source.error(f'"{name}" holds {wrong} in place of text.', line)
        cells[role] = [text or "" for text in texts]
    sentence = Sentence()
    for index, word in enumerate(cells["word"]):
        if not word:
            source.repair(NO_WORD, line, f"token {index + 1}")
            continue
        sentence.words.append(whole_characters(word, source, line))
        sentence.lines.append(line)
        for role, column in (
            ("tag", sentence.tags),
            ("pos", sentence.pos),
            ("chunk", sentence.chunk_tags),
        ):
            if role in cells:
                column.append(
                    whole_characters(cells[role][index].strip(), source, line)
                )
    return sentence


def _text(value: Any) -> str | None:
    is_number = isinstance(value, int) and not isinstance(value, bool)
    return str(value) if is_number or isinstance(value, str) else None


def _offset(value: Any) -> int | None:
    """Spreadsheets and data frames turn 5 into 5.0 or "5"."""
    digits = str(value).strip().removesuffix(".0")
    return (
        int(digits)
        if digits.removeprefix("-").isdecimal() and len(digits) < 19
        else None
    )
