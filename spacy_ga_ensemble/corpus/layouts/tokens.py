"""A sentence as a list of tokens and a list of tags, as Hugging Face exports it."""

from collections.abc import Iterator

from spacy_ga_ensemble.corpus.layouts import Fields, json_layout
from spacy_ga_ensemble.corpus.layouts.fields import fields_for, sentence_of
from spacy_ga_ensemble.corpus.records import DOCUMENT_MARK, Sentence
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.source import SourceFile

_NAMES = {
    "word": ("tokens", "words", "token", "sentence", "text"),
    "tag": (
        *("ner_tags", "ner", "ner_labels", "entity_tags", "entities"),
        *("labels", "label", "tags", "tag"),
    ),
    "pos": ("pos_tags", "pos", "xpos", "upos"),
    "chunk": ("chunk_tags", "chunks"),
}


def _lists(role: str, record: Fields, source: SourceFile) -> list[str]:
    """The role's fields that list plain values."""
    names = [
        name
        for name in fields_for(role, _NAMES[role], list, record, source)
        if not any(isinstance(item, list | dict) for item in record[name][:1])
    ]
    if role in ("pos", "chunk"):  # their numbers have no names here
        return [n for n in names if all(isinstance(x, str) for x in record[n])]
    return names


def _has_tokens(record: Fields, source: SourceFile) -> bool:
    if not _lists("word", record, source):
        return False
    has_tags = any(record[name] for name in _lists("tag", record, source))
    return has_tags or not isinstance(record.get("text"), str)


@json_layout(recognises=_has_tokens, order=30)
def read_tokens(record: Fields, source: SourceFile, line: int) -> Iterator[Sentence]:
    columns = {
        role: (names[0], record[names[0]])
        for role in _NAMES
        if (names := _lists(role, record, source))
    }
    if "tag" not in columns and source.needs_tags:
        raise source.error(
            f"this record has no list of tags among {quoted(list(record))}. "
            "Name it with --tag-column.",
            line,
        )
    sentence = sentence_of(columns, source, line)
    is_mark = sentence.words == [DOCUMENT_MARK]
    yield Sentence(starts_document=True) if is_mark else sentence
