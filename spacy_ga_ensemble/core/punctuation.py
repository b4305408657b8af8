"""The danda, which ends a sentence in the scripts of India."""

from typing import Any

from spacy_ga_ensemble.core.token_rules import add_token_rules

# These end a token even with no space after them, which a full stop need not.
# Bengali writers often type the last, a currency sign of the same shape.
DANDAS = "\u0964\u0965\u09f7"


def split_at_dandas(tokenizer: Any) -> None:
    """Make a rule-based spaCy tokenizer end a token on both sides of a danda."""
    danda = f"[{DANDAS}]"
    # An infix rule cannot split a token's first character from the rest.
    add_token_rules(tokenizer, danda, infix=danda, prefix=f"^{danda}")
