"""A JSON record for each text."""

import json
import re
from collections.abc import Sequence
from typing import Any

from spacy_ga_ensemble.writing.formats import output_format
from spacy_ga_ensemble.writing.tagged import TaggedText, rounded

# JSON may leave these raw, but they would end a line early or steer a terminal.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# `default` is for the dates and decimals that a table's cells may hold.
_encoder = json.JSONEncoder(ensure_ascii=False, default=str)


def json_record(tagged: TaggedText) -> dict[str, Any]:
    text = tagged.text
    spans = [
        {"start": a, "end": b, "label": label, "text": text[a:b], "score": rounded(p)}
        for a, b, label, p in tagged.spans
    ]
    ours = {"id": tagged.id, "text": text, "spans": spans}
    return {"id": None, **tagged.fields, **ours}


@output_format(".jsonl", ".ndjson")
def encode_jsonl(texts: Sequence[TaggedText]) -> bytes:
    lines = "".join(f"{_encoder.encode(json_record(text))}\n" for text in texts)
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", lines).encode()
