"""The marks that end a sentence, in any script."""

import re
from typing import Any

# These end a token even with no space after them, which a full stop need not.
DANDAS = "\u0964\u0965"


def split_at_dandas(tokenizer: Any) -> None:
    """Make a rule-based spaCy tokenizer end a token on both sides of a danda."""
    rules = getattr(getattr(tokenizer, "infix_finditer", None), "__self__", None)
    danda = f"[{DANDAS}]"
    if not isinstance(rules, re.Pattern) or rules.pattern.startswith(danda):
        return
    tokenizer.infix_finditer = re.compile(f"{danda}|{rules.pattern}").finditer
    # An infix rule cannot split a token's first character from the rest.
    prefixes = tokenizer.prefix_search.__self__.pattern
    tokenizer.prefix_search = re.compile(f"^{danda}|{prefixes}").search
