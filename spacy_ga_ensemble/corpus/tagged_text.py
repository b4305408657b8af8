"""What a system's output may leave to the text that it tagged: tokens, or all words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise

from spacy.tokens import Doc

from spacy_ga_ensemble.corpus.corpus import Corpus
from spacy_ga_ensemble.corpus.token_list import edges_of, offsets_in
from spacy_ga_ensemble.corpus.tokenizing import doc_from_offsets


class FollowingTokenizer:
    """Gives a system's texts the tokens of the corpus, while they follow its order."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._bounds: list[int] = []
        self._position = 0

    def __call__(self, text: str) -> Doc:
        start, own = self._position, "".join(text.split())
        tokens = self._corpus.token_list
        if own and tokens.characters.startswith(own, start):
            end = self._position = start + len(own)
            bounds = self._bounds = self._bounds or edges_of(tokens.words)
            cuts = bounds[bisect_left(bounds, start) : bisect_right(bounds, end)]
            runs = ((a - start, b - start) for a, b in pairwise(cuts) if a < b)
            offsets = offsets_in(text, runs)
            if doc := doc_from_offsets(self._corpus[0].vocab, text, offsets):
                return doc
        return self._corpus.tokenizer(text)


def ways_to_cut(corpus: Corpus) -> Iterator[list[str]]:
    """The corpus as a list of documents, and as one of sentences."""
    yield [doc.text for doc in corpus]
    tokens = corpus.token_list
    yield [" ".join(tokens.words[start:end]) for start, end in tokens.sentences()]
