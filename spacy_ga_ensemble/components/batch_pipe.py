"""The base of components that annotate many Docs in one call."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.tokens import Doc

from spacy_ga_ensemble.components.owner import BatchOwner
from spacy_ga_ensemble.core.compiled import is_worth_compiling, uncompiled
from spacy_ga_ensemble.documents.batching import batches
from spacy_ga_ensemble.documents.doc_batch import DocBatch


class BatchPipe(Pipe):
    """Listens to its pipeline's `BatchOwner`."""

    split_lines = False  # whether it needs a batch with a sentence for each line

    def __init__(self, nlp: Language, name: str) -> None:
        self.nlp = nlp  # the pipeline that made it
        self.host = nlp  # the one that it is in: another, once it has been sourced
        self.name = name
        self.owner = BatchOwner.of(nlp)

    def placed_in(self, host: Language) -> None:
        """Called once it is in a pipeline, and whenever that one gains a component."""
        self.host = host

    def __setattr__(self, attribute: str, value: Any) -> None:
        """spaCy has no hook for `placed_in`, and runs no factory when it sources.

        All that it does then is to set each component's name, so the caller is asked.
        """
        super().__setattr__(attribute, value)
        if attribute == "name":
            caller = sys._getframe(1)
            if caller.f_code.co_name == "_link_components":
                self.placed_in(caller.f_locals["self"])

    def annotate(self, docs: Sequence[Doc], batch: DocBatch) -> None:
        raise NotImplementedError

    def _run(self, docs: Sequence[Doc], untouched: bool = False) -> None:
        if is_worth_compiling(sum(map(len, docs))):
            self.annotate(docs, self.owner.batch_for(docs, self, untouched=untouched))
            return
        with uncompiled():
            self.annotate(docs, self.owner.batch_for(docs, self))

    def __call__(self, doc: Doc) -> Doc:
        self._run([doc])
        return doc

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        return _Output(self.owner, self._piped(stream, batch_size))

    def _piped(self, stream: Iterable[Doc], batch_size: int) -> Iterator[Doc]:
        for docs in batches(stream, batch_size):
            # `nlp.pipe` wraps each component's output in a `yield from`.
            earlier = getattr(stream, "gi_yieldfrom", stream)
            try:
                self._run(
                    docs, isinstance(earlier, _Output) and earlier.owner is self.owner
                )
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs


class _Output(Iterator[Doc]):
    """Shows the next listener that no other code has had these Docs."""

    def __init__(self, owner: BatchOwner, docs: Iterator[Doc]) -> None:
        self.owner, self._docs = owner, docs

    def __next__(self) -> Doc:
        return next(self._docs)
