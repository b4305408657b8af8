"""Who labelled a record, as each annotation tool says it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from spacy_ga_ensemble.corpus.layouts.fields import Fields, Numbered
from spacy_ga_ensemble.corpus.source import Purpose, SourceFile

# The field that `for_each_annotator` adds, under a name that no file uses.
SIGNATURE = "\0signature"

# Prodigy's two, Label Studio's two, and those of other tools.
_NAMES = (
    *("_annotator_id", "_session_id", "completed_by", "annotator", "annotator_id"),
    *("worker", "worker_id", "user", "user_id", "username"),
)


class Signature(NamedTuple):
    annotator: str | None = None
    # doccano exports every text for every person, whether or not they opened it.
    may_be_unseen: bool = False


def for_each_annotator(
    records: Iterable[Numbered], source: SourceFile
) -> Iterable[Numbered]:
    if source.purpose is not Purpose.ANSWERS:
        return records
    return ((line, each) for line, record in records for each in _signed(record))


def _signed(record: Fields) -> Iterator[Fields]:
    """The record once for each person whose labels it holds, with a `SIGNATURE`."""
    key = "completions" if "completions" in record else "annotations"
    listed = record.get(key)
    items = listed if isinstance(listed, list) else []
    if not items or not all(isinstance(item, dict) for item in items):
        is_doccano = "Comments" in record or {"id", "label"} <= record.keys()
        name = _annotator(record)
        yield record | {SIGNATURE: Signature(name, is_doccano and name is None)}
        return
    # Label Studio lists each person's answer here, and an early doccano each span.
    by_name = defaultdict(list)
    for item in items:
        by_name[_annotator(item) or _annotator(record)].append(item)
    for name, own in by_name.items():
        are_answers = name is None and all("result" in item for item in own)
        for part in [[item] for item in own] if are_answers else [own]:
            yield record | {key: part, SIGNATURE: Signature(name)}


def _annotator(fields: dict[str, Any]) -> str | None:
    lowered = {str(name).lower(): value for name, value in fields.items()}
    for value in map(lowered.get, _NAMES):
        if isinstance(value, dict):
            value = value.get("email") or value.get("id")
        if isinstance(value, str | int) and str(value).strip():
            return str(value).strip()
    return None
