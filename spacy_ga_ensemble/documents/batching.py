"""Where a stream of Docs is cut into batches."""

from collections.abc import Iterable, Iterator

from spacy.tokens import Doc

# Enough to spread the cost of a call, and few enough to bound memory.
_BATCH_TOKENS = 20_000


def batches(docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[list[Doc]]:
    """Every component cuts a stream at the same places, so they can share work."""
    batch: list[Doc] = []
    tokens = 0
    for doc in docs:
        batch.append(doc)
        tokens += len(doc)
        if len(batch) >= batch_size or tokens >= _BATCH_TOKENS:
            yield batch
            batch, tokens = [], 0
    if batch:
        yield batch
