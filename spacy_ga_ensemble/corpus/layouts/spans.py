"""A text with a list of spans: Prodigy, doccano, spaCy's pairs and their like."""

from collections.abc import Iterator
from typing import Any

from spacy_ga_ensemble.corpus.layouts import Fields, json_layout
from spacy_ga_ensemble.corpus.layouts.fields import fields_for, mentions_of
from spacy_ga_ensemble.corpus.records import Mention, Passage
from spacy_ga_ensemble.corpus.repairs import REJECTED, RepairKind, quoted
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.suggestions import SUGGESTED, fingerprint

NO_SPANS = RepairKind("text with no list of spans", "marked unknown")
BINARY = RepairKind(
    "yes or no answer about one span", "other tokens marked unknown", fails_strict=False
)

_TEXTS = ("text", "data", "content", "sentence")
_SPANS = ("spans", "entities", "ents", "label", "labels", "annotations", "ner")
# Label Studio's JSON-MIN export has no field for the spans of a text with none.
_ANNOTATED_SIGNS = ("answer", "annotation_id")


def _texts(record: Fields, source: SourceFile) -> list[str]:
    return fields_for("word", _TEXTS, str, record, source)


@json_layout(recognises=lambda record, source: bool(_texts(record, source)), order=40)
def read_spans(record: Fields, source: SourceFile, line: int) -> Iterator[Passage]:
    text = record[_texts(record, source)[0]]
    if record.get("answer") in ("reject", "ignore") or record.get("was_cancelled"):
        source.repair(REJECTED, line, quoted(text))
        return
    tokens = _tokens(record.get("tokens"), text)
    versions = {
        name: [
            m for span in record[name] for m in _mentions(span, tokens, source, line)
        ]
        for name in _span_fields(record, source)
    }
    if "answer" in record and "tag" not in source.columns:
        # Prodigy may leave out the field when no span remains.
        versions.setdefault("spans", [])
    is_complete = bool(versions) or any(sign in record for sign in _ANNOTATED_SIGNS)
    if not is_complete and source.needs_tags:
        source.repair(NO_SPANS, line, f"its fields are {quoted(list(record))}")
    if record.get("_is_binary") or record.get("_view_id") == "ner":
        source.repair(BINARY, line, quoted(text))
        is_complete = False
    mentions = _current(versions, record, source, line)
    yield Passage(text, mentions, line, tokens, is_complete)


def _span_fields(record: Fields, source: SourceFile) -> list[str]:
    names = fields_for("tag", _SPANS, list, record, source)
    # A list of plain labels beside the spans classifies the whole text.
    plain = [n for n in names if record[n] and isinstance(record[n][0], str)]
    if not source.needs_tags or len(plain) < len(names):
        names = [name for name in names if name not in plain]
    if not names and "annotation_id" in record:
        # Label Studio names the field after the project's control.
        return [name for name, value in record.items() if _lists_labels(value)]
    return names


def _lists_labels(value: Any) -> bool:
    match value:
        case [{"labels": _}, *_]:
            return True
    return False


def _tokens(tokens: Any, text: str) -> list[tuple[int, int]] | None:
    offsets = []
    for token in tokens if isinstance(tokens, list) else ():
        match token:
            case {"start": int(start), "end": int(end)} if (
                token.get("text", text[start:end]) == text[start:end]
            ):
                offsets.append((start, end))
            case _:
                return None
    return offsets or None


def _mentions(
    span: Any, tokens: list[tuple[int, int]] | None, source: SourceFile, line: int
) -> list[Mention]:
    match span:
        case {"token_start": int(first), "token_end": int(last)} if (
            "start" not in span and tokens and 0 <= first <= last < len(tokens)
        ):
            span = {**span, "start": tokens[first][0], "end": tokens[last][1]}
    mentions = mentions_of(span, source, line)
    if isinstance(span, dict) and span.get("answer") in ("reject", "ignore"):
        source.repair(REJECTED, line, quoted(span))
        return [mention._replace(label=None) for mention in mentions]
    return mentions


def _current(
    versions: dict[str, list[Mention]], record: Fields, source: SourceFile, line: int
) -> list[Mention]:
    """The spans to trust. Each tool edits its own field, and copies the others."""
    prints = {
        name: fingerprint((m.start, m.end, m.label or "") for m in mentions)
        for name, mentions in versions.items()
    }
    names = list(versions)
    if SUGGESTED in record:
        names = [name for name in names if prints[name] != record[SUGGESTED]] or names
    if len({prints[name] for name in names}) > 1:
        from_prodigy, from_doccano = "answer" in record, "Comments" in record
        if from_prodigy and not from_doccano:
            names = ["spans"]
        elif from_doccano and not from_prodigy:
            names = [name for name in names if name != "spans"]
        names = [name for name in names if versions[name]] or names
    if len({prints[name] for name in names}) > 1:
        raise source.error(
            f'"{names[0]}" and "{names[1]}" hold different spans. '
            "Choose one with --tag-column.",
            line,
        )
    return versions[names[0]] if names else []
