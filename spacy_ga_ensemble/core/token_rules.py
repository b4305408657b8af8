"""Adding to the rules of a spaCy tokenizer, which saves them with the pipeline."""

import re
from typing import Any


def add_token_rules(
    tokenizer: Any, characters: str, infix: str, prefix: str | None = None
) -> None:
    """Rules about the class `characters`, unless it has them or has no rules at all."""
    changed: dict[str, Any] = {}
    if infixes := _pattern_without(characters, tokenizer, "infix_finditer"):
        changed["infix_finditer"] = re.compile(f"{infix}|{infixes}").finditer
    if prefix and (
        prefixes := _pattern_without(characters, tokenizer, "prefix_search")
    ):
        changed["prefix_search"] = re.compile(f"{prefix}|{prefixes}").search
    # Anything with a full stop inside may pass for a URL, and then stays whole.
    if urls := _pattern_without(characters, tokenizer, "url_match"):
        changed["url_match"] = re.compile(f"(?!.*{characters}){urls}").match
    if changed:
        # Each change would load the special cases again, which slows `spacy.load`.
        special_cases, tokenizer.rules = tokenizer.rules, {}
        for rule, function in changed.items():
            setattr(tokenizer, rule, function)
        tokenizer.rules = special_cases


def _pattern_without(characters: str, tokenizer: Any, rule: str) -> str | None:
    compiled = getattr(getattr(tokenizer, rule, None), "__self__", None)
    if isinstance(compiled, re.Pattern) and characters not in compiled.pattern:
        return compiled.pattern.removeprefix("(?u)")
    return None
