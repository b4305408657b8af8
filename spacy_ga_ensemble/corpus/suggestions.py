"""How a record written for an annotation tool reads back once corrected."""

import hashlib
import json
from collections.abc import Iterable

# Both tools export fields that they do not know unchanged. This one tells the
# field that a tool edited from the other tool's, which is still as suggested.
SUGGESTED = "suggested"
# This one says how doccano counts, which the offsets alone do not always show.
OFFSETS, IN_UTF16 = "offsets_in", "utf-16"


def fingerprint(spans: Iterable[tuple[int, int, str]]) -> str:
    listed = json.dumps(sorted(set(spans)))
    # The letter keeps data frames from reading it as a number.
    return "s" + hashlib.sha256(listed.encode()).hexdigest()[:12]
