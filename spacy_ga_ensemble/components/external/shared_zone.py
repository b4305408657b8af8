"""An outside pipeline's memory zone, which many threads may enter and leave."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from spacy.language import Language


class SharedZone:
    """spaCy's zones cannot nest, and ending one frees what running calls still use.

    So the pipeline has one zone at most, which starts and ends only between calls.
    """

    def __init__(self, nlp: Language) -> None:
        self._nlp = nlp
        self._zone = ExitStack()
        self._entered = self._calls = 0
        self._calls_changed = threading.Condition()
        self._gate = threading.Lock()  # holds new calls back while the zone changes

    @contextmanager
    def entered(self) -> Iterator[None]:
        self._renew(+1)
        try:
            yield
        finally:
            self._renew(-1)

    @contextmanager
    def call(self) -> Iterator[None]:
        """None of the pipeline's Docs may outlive this block."""
        with self._gate, self._calls_changed:
            self._calls += 1
        try:
            yield
        finally:
            with self._calls_changed:
                self._calls -= 1
                self._calls_changed.notify_all()

    def _renew(self, change: int) -> None:
        """Memory is freed each time, or zones that overlap would keep it for ever."""
        with self._gate, self._calls_changed:
            self._calls_changed.wait_for(lambda: not self._calls)
            self._zone.close()
            self._entered += change
            if self._entered:
                self._zone.enter_context(self._nlp.memory_zone())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._nlp,)
