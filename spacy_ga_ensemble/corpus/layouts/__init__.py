"""The layouts of a record of named values, one to a module. A file may mix them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from spacy_ga_ensemble.core.registry import Registry
from spacy_ga_ensemble.corpus.annotators import SIGNATURE, signed_records
from spacy_ga_ensemble.corpus.records import Passage, Record, Sentence
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.source import Purpose, SourceFile
from spacy_ga_ensemble.corpus.tagged_records import without_passed_on

Fields = dict[str, Any]
Numbered = tuple[int, Fields]  # a record with its line
Reader = Callable[[Fields, SourceFile, int], Iterable[Record]]
Recogniser = Callable[[Fields, SourceFile], bool]


@dataclass(frozen=True)
class Layout:
    read: Reader
    recognises: Recogniser
    order: int


_layouts: Registry[Layout] = Registry("layout", __name__)


def record_layout(*, recognises: Recogniser, order: int) -> Callable[[Reader], Reader]:
    def register(read: Reader) -> Reader:
        _layouts.register(read.__module__)(Layout(read, recognises, order))
        return read

    return register


def read_records(records: Iterable[Numbered], source: SourceFile) -> Iterator[Record]:
    layouts = sorted(map(_layouts.get, _layouts.names()), key=lambda each: each.order)
    for line, record in for_each_annotator(records, source):
        if source.purpose is Purpose.PREDICTIONS:
            record = without_passed_on(record)
        layout = next((x for x in layouts if x.recognises(record, source)), None)
        if layout is None:
            raise source.error(
                f'expected a "text" or a list of "tokens" in {quoted(record)}. '
                "Name other fields with --word-column and --tag-column.",
                line,
            )
        # Label Studio keeps what was imported under "data".
        own = record | record["data"] if type(record.get("data")) is dict else record
        own = {name.lower(): own[name] for name in ("ID", "Id") if name in own} | own
        kept = {name: own[name] for name in ("id", "meta", SIGNATURE) if name in own}
        for each in layout.read(record, source, line):
            if kept and isinstance(each, Passage | Sentence):
                each.kept = kept
            yield each


def for_each_annotator(
    records: Iterable[Numbered], source: SourceFile
) -> Iterable[Numbered]:
    if source.purpose is not Purpose.ANSWERS:
        return records
    return ((line, each) for line, record in records for each in signed_records(record))
