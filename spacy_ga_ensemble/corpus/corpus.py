"""The result of reading: Docs, with their counts and repairs."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE, IS_SPACE, SENT_START
from spacy.tokens import Doc

from spacy_ga_ensemble.core.tags import IOB_BEGIN, IOB_UNKNOWN
from spacy_ga_ensemble.corpus.repairs import Repairs
from spacy_ga_ensemble.corpus.token_list import Origin, TokenList

Tokenizer = Callable[[str], Doc]


@dataclass(frozen=True)
class Counts:
    documents: int
    sentences: int  # 0 if the corpus marks none
    tokens: int
    unknown_tokens: int
    entities: dict[str, int]  # by label


class Corpus(list[Doc]):
    """A list of Docs that knows what reading changed."""

    def __init__(
        self,
        path: Path,
        repairs: Repairs,
        tokenizer: Tokenizer,
        spans_key: str | None = None,
    ) -> None:
        super().__init__()
        self.path = path
        self.repairs = repairs
        self.tokenizer = tokenizer
        self.spans_key = spans_key
        # The entities that the label map changed, by old and new label.
        self.relabelled: Counter[tuple[str, str]] = Counter()
        self.origins: list[Origin] = []
        # The format of each file, with the columns or fields that were chosen.
        self.readings: dict[Path, str] = {}

    @property
    def counts(self) -> Counts:
        return count(self, self.spans_key)

    @cached_property
    def token_list(self) -> TokenList:
        return TokenList(self, self.origins, self.spans_key)


def count(docs: Iterable[Doc], spans_key: str | None = None) -> Counts:
    documents = sentences = tokens = unknown = 0
    is_split = False
    entities: Counter[str] = Counter()
    for doc in docs:
        iob, labels, starts, is_space = doc.to_array(
            [ENT_IOB, ENT_TYPE, SENT_START, IS_SPACE]
        ).T
        documents += 1
        tokens += len(doc)
        unknown += int(np.sum((iob == IOB_UNKNOWN) & (is_space == 0)))
        sentences += int(np.sum(starts == 1))
        is_split |= bool(starts[1:].any())
        found = labels[(iob == IOB_BEGIN) & (labels != 0)].tolist()
        if spans_key is not None and spans_key in doc.spans:
            found = [span.label for span in doc.spans[spans_key] if span.label]
        entities.update(doc.vocab.strings[label] for label in found)
    sentences *= is_split
    return Counts(documents, sentences, tokens, unknown, dict(sorted(entities.items())))
