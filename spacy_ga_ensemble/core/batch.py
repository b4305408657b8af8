"""A text together with whatever has been computed from it."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from spacy_ga_ensemble.core.text import Text

Value = TypeVar("Value")


class Batch:
    """Members that tag the same batch compute each thing once between them."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self._computed: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._computed:
            self._computed[key] = compute()
        return self._computed[key]
