"""The component that writes sentence boundaries where a Doc has none."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from spacy.attrs import SENT_START
from spacy.tokens import Doc

from spacy_ga_ensemble.pipeline.batching import BatchPipe
from spacy_ga_ensemble.pipeline.docs import Layout


class SentenceSplitter(BatchPipe):
    def __init__(self, name: str, *, split_lines: bool) -> None:
        self.name = name
        self.split_lines = split_lines

    def annotate(self, docs: Sequence[Doc]) -> None:
        layout = Layout(docs, self.split_lines)
        flags: Any = np.where(layout.starts, 1, -1).astype(np.uint64)
        ranges = pairwise(layout.doc_bounds.tolist())
        for doc, unsplit, (start, end) in zip(
            docs, layout.unsplit, ranges, strict=True
        ):
            if unsplit:
                doc.from_array([SENT_START], flags[start:end])
        layout.share(docs)
