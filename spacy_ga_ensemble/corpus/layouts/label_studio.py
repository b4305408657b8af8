"""A task of Label Studio's full export. Its JSON-MIN export is plain spans."""

from collections.abc import Iterator, Sequence

from spacy_ga_ensemble.corpus.layouts import Fields, json_layout
from spacy_ga_ensemble.corpus.layouts.fields import (
    fields_for,
    mentions_of,
    objects_in,
)
from spacy_ga_ensemble.corpus.records import Mention, Passage
from spacy_ga_ensemble.corpus.repairs import REJECTED, RepairKind, quoted
from spacy_ga_ensemble.corpus.source import SourceFile

NOT_ANNOTATED = RepairKind("task with no annotation", "left out", fails_strict=False)
SEVERAL = RepairKind(
    "task with annotations that differ",
    "the ground truth or else the latest is kept, but `adjudicate` can merge them",
)


def _is_task(record: Fields, source: SourceFile) -> bool:
    return isinstance(record.get("data"), dict)


@json_layout(recognises=_is_task, order=20)
def read_task(record: Fields, source: SourceFile, line: int) -> Iterator[Passage]:
    listed = record.get("annotations", record.get("completions"))
    annotations = objects_in(listed, "annotations", source, line)
    done = [a for a in annotations if not (a.get("was_cancelled") or a.get("skipped"))]
    task = f"task {quoted(record['id'])}" if "id" in record else ""
    if not annotations and not source.needs_tags:
        yield Passage(_text(record["data"], [], source, line), [], line, None, False)
    elif not done:
        source.repair(REJECTED if annotations else NOT_ANNOTATED, line, task)
    else:
        done.sort(key=lambda a: (bool(a.get("ground_truth")), str(a.get("updated_at"))))
        versions = [_mentions(annotation, source, line) for annotation in done]
        if len({frozenset(version) for version in versions}) > 1:
            source.repair(SEVERAL, line, task)
        mentions = versions[-1]
        yield Passage(_text(record["data"], mentions, source, line), mentions, line)


def _mentions(annotation: Fields, source: SourceFile, line: int) -> list[Mention]:
    return [
        mention
        for result in objects_in(annotation.get("result"), "results", source, line)
        # Other results are relations, ratings and choices for the whole text.
        if isinstance(value := result.get("value"), dict)
        and any(name.endswith("labels") for name in value)
        for mention in mentions_of(value, source, line)
    ]


def _text(
    data: Fields, mentions: Sequence[Mention], source: SourceFile, line: int
) -> str:
    """The export does not say which field of a task was shown, so quotes decide."""
    names = fields_for("word", list(data), str, data, source)
    quotes = [mention.quote for mention in mentions if mention.quote]
    if not names:
        raise source.error(f"this task has no text in {quoted(data)}.", line)

    def likelihood(name: str) -> tuple[int, bool, int]:
        text = data[name]
        return sum(quote in text for quote in quotes[:20]), name == "text", len(text)

    return str(data[max(names, key=likelihood)])
