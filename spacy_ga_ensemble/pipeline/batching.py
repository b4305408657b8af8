"""The base of components that annotate many Docs in one call."""

from collections.abc import Iterable, Iterator, Sequence

from spacy.pipeline import Pipe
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


class BatchPipe(Pipe):
    name: str

    def annotate(self, docs: Sequence[Doc]) -> None:
        raise NotImplementedError

    def __call__(self, doc: Doc) -> Doc:
        self.annotate([doc])
        return doc

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        for docs in batches(stream, batch_size):
            try:
                self.annotate(docs)
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs
