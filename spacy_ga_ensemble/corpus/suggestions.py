"""How the records that we write read back: corrected in a tool, or as predictions."""

import hashlib
import json
from collections.abc import Collection, Iterable
from typing import Any

# Both tools export fields that they do not know unchanged. This one tells the
# field that a tool edited from the other tool's, which is still as suggested.
SUGGESTED = "suggested"
# This one says how doccano counts, which the offsets alone do not always show.
OFFSETS, IN_UTF16 = "offsets_in", "utf-16"
# What `audit` and `adjudicate` tell the reviewer. They look like entities, and would
# be taken for the answer where a tool leaves out its own field for want of any.
PROPOSED, DISPUTES = "proposed", "disputes"
# Of the output of `tag`. The last two leave a record out, as they do in the gold.
_READ = ("id", "text", "spans", "answer", "was_cancelled")


def without_advice(record: dict[str, Any], chosen: Collection[Any]) -> dict[str, Any]:
    """chosen: the fields that the user named, which stay."""
    if "meta" not in record:
        return record
    advice = {PROPOSED, DISPUTES}.difference(chosen)
    return {name: value for name, value in record.items() if name not in advice}


def fingerprint(spans: Iterable[tuple[int, int, str]]) -> str:
    listed = json.dumps(sorted(set(spans)))
    # The letter keeps data frames from reading it as a number.
    return "s" + hashlib.sha256(listed.encode()).hexdigest()[:12]


def without_passed_on(record: dict[str, Any]) -> dict[str, Any]:
    """`tag` keeps its input's fields, so the gold may stand beside its `spans`."""
    match record:
        case {"id": _, "text": str(), "spans": list(spans)} if (
            SUGGESTED not in record or "input_spans" in record
        ) and all(isinstance(span, dict) and "score" in span for span in spans):
            return {name: record[name] for name in _READ if name in record}
    return record
