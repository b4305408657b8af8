"""Chats in which a user gives a text, and an assistant answers with its entities."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from os.path import commonprefix
from typing import Any

from spacy_ga_ensemble.corpus.layouts.fields import has_words
from spacy_ga_ensemble.corpus.literals import decoded
from spacy_ga_ensemble.corpus.source import Purpose, SourceFile

_USERS, _ASSISTANTS = ("user", "human"), ("assistant", "gpt", "model")
_DEEPEST = 6
# Where an instruction before every text ends, and, read backwards, one after it.
_BEFORE = re.compile(r'.*(?:[:：\n]|[.?!] )\s*["“]?', re.S)
_AFTER = re.compile(r'(?:.*\n)?["”]?', re.S)


def without_chats(
    values: Iterator[tuple[int, Any]], source: SourceFile
) -> Iterator[tuple[int, Any]]:
    """The values, or each one's text and answer if the first is a chat."""
    first = list(islice(values, 1))
    roles = {role for _, value in first for role, _ in _messages(value)}
    if roles.isdisjoint(_ASSISTANTS) or _has_own_text(first[0][1], source):
        return chain(first, values)
    source.chose("in the layout of", "a chat")
    chats = [(line, *_exchange(x, source, line)) for line, x in chain(first, values)]
    prompts = list({prompt for _, prompt, _ in chats if prompt})
    start = _shared(_BEFORE, prompts)
    after = _shared(_AFTER, [prompt[start:][::-1] for prompt in prompts])
    return (
        (line, {"text": x[start : len(x) - after], "entities": y} if x else decoded(y))
        for line, x, y in chats
    )


def _shared(instruction: re.Pattern[str], prompts: list[str]) -> int:
    found = instruction.match(commonprefix(prompts))  # noqa: RUF071
    return found.end() if found and len(prompts) > 1 else 0


def _has_own_text(value: Any, source: SourceFile) -> bool:
    """Then the chat only says where the record came from."""
    return isinstance(value, dict) and "role" not in value and has_words(value, source)


def _exchange(value: Any, source: SourceFile, line: int) -> tuple[str, str]:
    """A model's saved response has an answer alone."""
    messages = list(_messages(value))
    prompts = [text for role, text in messages if role in _USERS]
    answers = [text for role, text in messages if role in _ASSISTANTS]
    fewest = source.purpose is not Purpose.PREDICTIONS
    if len(answers) != 1 or not fewest <= len(prompts) <= 1:
        raise source.error(
            "these are the messages of a chat, but not one text and one answer. Give "
            'each text as "text", with the answer about it as "entities".',
            line,
        )
    return "".join(prompts), answers[0]


def _messages(value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    match value:
        case (
            {"role": str(role), "content": str(text) | [{"text": str(text)}]}
            | {"role": str(role), "parts": [{"text": str(text)}]}
            | {"from": str(role), "value": str(text)}
        ):
            yield role, text
        case dict() | list() if depth < _DEEPEST:
            for item in value.values() if isinstance(value, dict) else value:
                yield from _messages(item, depth + 1)
