"""The records of a JSON or JSONL file, each with its line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.corpus.limits import MAX_JSON_DEPTH
from spacy_ga_ensemble.corpus.repairs import RepairKind
from spacy_ga_ensemble.corpus.source import SourceFile

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
HALF_CHARACTER = RepairKind("half of a UTF-16 character", "replaced with U+FFFD")

_SURROGATE = re.compile("[\ud800-\udfff]")
# A byte order mark stands wherever another file was joined on.
_GAP = re.compile(r"[\s\ufeff]*")
_LIST_OF_RECORDS = re.compile(r"\[\s*(?=[\[{\]]|null)")
_decoder = json.JSONDecoder()


def json_records(
    text: str, path: Path, line: int = 1, *, split_lists: bool = True
) -> Iterator[tuple[int, Any]]:
    """Each top-level value, or each item where that value is a list of records."""
    position = counted = 0
    in_list = False

    def skip_gap(start: int) -> int:
        return start + len(_GAP.match(text, start)[0])  # type: ignore[index]

    while (position := skip_gap(position)) < len(text):
        line += text.count("\n", counted, position)
        counted = position
        if in_list and text[position] == "]":
            in_list, position = False, position + 1
        elif split_lists and not in_list and _LIST_OF_RECORDS.match(text, position):
            in_list, position = True, position + 1
        else:
            value, position = _decode(text, position, path, line)
            yield line, value
            position = skip_gap(position)
            position += text.startswith(",", position)
    if in_list:
        raise InputError("not valid JSON: the list is never closed.", path, line)


def whole_characters(text: str, source: SourceFile, line: int | None) -> str:
    """JSON can hold half an emoji, as where a text was cut, but a Doc cannot."""
    text, halves = _SURROGATE.subn("\ufffd", text)
    if halves:
        source.repair(HALF_CHARACTER, line)
    return text


def _decode(text: str, start: int, path: Path, line: int) -> tuple[Any, int]:
    too_deep = f"the JSON is nested deeper than the limit of {MAX_JSON_DEPTH} levels."
    try:
        value, end = _decoder.raw_decode(text, start)
    except json.JSONDecodeError as error:
        # A JSONL line that is cut short fails only where the next one starts.
        line_end = text.find("\n", start)
        if text[line_end + 1 :].lstrip("\n")[:1] not in "{[":
            line += text.count("\n", start, error.pos)
        problem = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InputError(f"not valid JSON: {problem}.", path, line) from None
    except ValueError:
        raise InputError("not valid JSON: a number is too long.", path, line) from None
    except RecursionError:
        raise InputError(too_deep, path, line) from None
    brackets = text.count("[", start, end) + text.count("{", start, end)
    if brackets > MAX_JSON_DEPTH and _depth(value) > MAX_JSON_DEPTH:
        raise InputError(too_deep, path, line)
    return value, end


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, list | dict)]:
        depth += 1
        level = [
            item
            for each in level
            for item in (each.values() if isinstance(each, dict) else each)
        ]
    return depth
