"""Where a stream of Docs is cut into batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from spacy.tokens import Doc

# Enough to spread the cost of a call, and few enough to bound memory.
_BATCH_TOKENS = 20_000
_CHUNK_CHARACTERS, _CHUNK_TEXTS = 90_000, 1_000

Item = TypeVar("Item")


def batches(docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[list[Doc]]:
    """Every component cuts a stream at the same places, so they can share work."""
    return _cut(docs, len, _BATCH_TOKENS, batch_size)


def text_chunks(
    texts: Iterable[Item], characters: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """About a batch of texts that are not yet tokenized."""
    return _cut(texts, characters, _CHUNK_CHARACTERS, _CHUNK_TEXTS)


def _cut(
    items: Iterable[Item], size_of: Callable[[Item], int], most_size: int, most: int
) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if len(batch) >= most or size >= most_size:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
