"""The danda, which ends a sentence in the scripts of India."""

import re
from typing import Any

# These end a token even with no space after them, which a full stop need not.
# Bengali writers often type the last, a currency sign of the same shape.
DANDAS = "\u0964\u0965\u09f7"


def split_at_dandas(tokenizer: Any) -> None:
    """Make a rule-based spaCy tokenizer end a token on both sides of a danda."""
    danda = f"[{DANDAS}]"
    changed: dict[str, Any] = {}
    if infixes := _pattern_without(danda, tokenizer, "infix_finditer"):
        changed["infix_finditer"] = re.compile(f"{danda}|{infixes}").finditer
    # An infix rule cannot split a token's first character from the rest.
    if prefixes := _pattern_without(danda, tokenizer, "prefix_search"):
        changed["prefix_search"] = re.compile(f"^{danda}|{prefixes}").search
    # Anything with a full stop inside may pass for a URL, and then stays whole.
    if urls := _pattern_without(danda, tokenizer, "url_match"):
        changed["url_match"] = re.compile(f"(?!.*{danda}){urls}").match
    if changed:
        # Each change would load the special cases again, which slows `spacy.load`.
        special_cases, tokenizer.rules = tokenizer.rules, {}
        for rule, function in changed.items():
            setattr(tokenizer, rule, function)
        tokenizer.rules = special_cases


def _pattern_without(danda: str, tokenizer: Any, rule: str) -> str | None:
    compiled = getattr(getattr(tokenizer, rule, None), "__self__", None)
    if isinstance(compiled, re.Pattern) and danda not in compiled.pattern:
        return compiled.pattern.removeprefix("(?u)")
    return None
