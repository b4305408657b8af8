"""The layouts of a JSON record, one to a module. A file may mix them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from spacy_ga_ensemble.core.registry import Registry
from spacy_ga_ensemble.corpus.annotators import SIGNATURE, signed_records
from spacy_ga_ensemble.corpus.records import Passage, Record, Sentence
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.source import Purpose, SourceFile

Fields = dict[str, Any]
Reader = Callable[[Fields, SourceFile, int], Iterable[Record]]
Recogniser = Callable[[Fields, SourceFile], bool]

# Fields under which a file may keep its whole list of records.
_CONTAINERS = ("annotations", "data", "examples", "records")


@dataclass(frozen=True)
class JsonLayout:
    read: Reader
    recognises: Recogniser
    order: int


_layouts: Registry[JsonLayout] = Registry("JSON layout", __name__)


def json_layout(*, recognises: Recogniser, order: int) -> Callable[[Reader], Reader]:
    def register(read: Reader) -> Reader:
        _layouts.register(read.__module__)(JsonLayout(read, recognises, order))
        return read

    return register


def read_records(
    values: Iterable[tuple[int, Any]], source: SourceFile
) -> Iterator[Record]:
    layouts = sorted(map(_layouts.get, _layouts.names()), key=lambda each: each.order)
    for line, value in values:
        yield from _read(value, layouts, source, line)


def _read(
    value: Any, layouts: list[JsonLayout], source: SourceFile, line: int
) -> Iterator[Record]:
    match value:
        case None:
            return
        case [str(text), dict(annotations)]:  # spaCy's training pairs
            fields = {**annotations, "text": text}
        case dict():
            fields = value
        case _:
            raise source.error(f"expected a record, but found {quoted(value)}.", line)
    if source.purpose is Purpose.ANSWERS and SIGNATURE not in fields:
        for signed in signed_records(fields):
            yield from _read(signed, layouts, source, line)
        return
    for layout in layouts:
        if layout.recognises(fields, source):
            # Label Studio keeps what was imported under "data".
            own = (
                fields | fields["data"] if type(fields.get("data")) is dict else fields
            )
            kept = {
                name: own[name] for name in ("id", "meta", SIGNATURE) if name in own
            }
            for record in layout.read(fields, source, line):
                is_ours = kept and isinstance(record, Passage | Sentence)
                yield replace(record, kept=kept) if is_ours else record  # type: ignore[type-var]
            return
    for name in _CONTAINERS:
        if isinstance(fields.get(name), list):
            for item in fields[name]:
                yield from _read(item, layouts, source, line)
            return
    raise source.error(
        f'expected a "text" or a list of "tokens" in {quoted(fields)}. '
        "Name other fields with --word-column and --tag-column.",
        line,
    )
