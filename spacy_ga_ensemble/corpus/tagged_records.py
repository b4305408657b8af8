"""Reading the output of `tag` as predictions."""

from typing import Any

from spacy_ga_ensemble.corpus.suggestions import SUGGESTED

# The last two leave a record out, as they do in the gold.
_READ = ("id", "text", "spans", "answer", "was_cancelled")


def without_passed_on(record: dict[str, Any]) -> dict[str, Any]:
    """`tag` keeps its input's fields, so the gold may stand beside its `spans`."""
    match record:
        case {"id": _, "text": str(), "spans": list(spans)} if (
            SUGGESTED not in record or "input_spans" in record
        ) and all(isinstance(span, dict) and "score" in span for span in spans):
            return {name: record[name] for name in _READ if name in record}
    return record
