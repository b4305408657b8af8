"""The component that writes sentence boundaries where a Doc has none."""

from collections.abc import Sequence

from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.components.batch_pipe import BatchPipe
from spacy_ga_ensemble.documents.doc_batch import DocBatch


class SentenceSplitter(BatchPipe):
    def __init__(self, nlp: Language, name: str, *, split_lines: bool) -> None:
        super().__init__(nlp, name)
        self.split_lines = split_lines

    def annotate(self, docs: Sequence[Doc], batch: DocBatch) -> None:
        batch.write_sentences(docs)
