"""Pre-annotated JSONL for Prodigy and doccano, which reads back once corrected."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from spacy.tokens import Doc, Span

from spacy_ga_ensemble.core.files import write_whole

# Both tools export fields that they do not know unchanged. This one tells the
# field that a tool edited from the other tool's, which is still as suggested.
SUGGESTED = "suggested"


def fingerprint(spans: Iterable[tuple[int, int, str]]) -> str:
    listed = json.dumps(sorted(set(spans)))
    # The letter keeps data frames from reading it as a number.
    return "s" + hashlib.sha256(listed.encode()).hexdigest()[:12]


def suggestion_record(
    passage: Doc | Span, meta: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The text and its entities, as `spans` for Prodigy and `label` for doccano."""
    text = passage.text
    # doccano trims a text on import, which would shift the offsets.
    origin = passage[:].start_char + len(text) - len(text.lstrip())
    spans = [
        (entity.start_char - origin, entity.end_char - origin, entity.label_)
        for entity in passage.ents
    ]
    return {
        "text": text.strip(),
        "spans": [{"start": s, "end": e, "label": label} for s, e, label in spans],
        "label": [list(span) for span in spans],
        "meta": dict(meta or {}),
        SUGGESTED: fingerprint(spans),
    }


def write_records(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    # Escaped to ASCII, so that no tool mistakes the encoding or a line's end.
    lines = [json.dumps(record) + "\n" for record in records]
    write_whole(path, "".join(lines).encode())
