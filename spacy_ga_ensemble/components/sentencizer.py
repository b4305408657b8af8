"""The component that writes sentence boundaries where a Doc has none."""

from collections.abc import Sequence

from spacy.tokens import Doc

from spacy_ga_ensemble.components.batch_pipe import BatchPipe
from spacy_ga_ensemble.documents.layout import Layout


class SentenceSplitter(BatchPipe):
    def __init__(self, name: str, *, split_lines: bool) -> None:
        self.name = name
        self.split_lines = split_lines

    def annotate(self, docs: Sequence[Doc]) -> None:
        Layout(docs, self.split_lines).write_sentences(docs)
