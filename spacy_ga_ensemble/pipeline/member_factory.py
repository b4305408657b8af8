"""What the base taggers' factories share. It imports nothing heavy."""

from collections.abc import Callable
from typing import Any

from spacy.language import Language

Features = list[str | dict[str, Any]]


def member_factory(name: str, **defaults: Any) -> Callable[..., Any]:
    """Register a factory that takes `features`, `augment`, `set_ents` and these."""
    shared = {"features": ["standard"], "augment": ["tokenizer"], "set_ents": False}
    return Language.factory(
        name, default_config=shared | defaults, assigns=["doc.spans"]
    )
