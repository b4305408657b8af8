"""The base of components that annotate many Docs in one call."""

from collections.abc import Iterable, Iterator, Sequence

from spacy.pipeline import Pipe
from spacy.tokens import Doc

from spacy_ga_ensemble.documents.batching import batches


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
