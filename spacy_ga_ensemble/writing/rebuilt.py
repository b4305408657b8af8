"""Tokens for the writers, for a text that has no Doc of its own."""

from collections.abc import Sequence
from dataclasses import replace

from spacy.vocab import Vocab

from spacy_ga_ensemble.corpus.docs import annotate
from spacy_ga_ensemble.corpus.tag_sequences import Annotation
from spacy_ga_ensemble.corpus.tokenizing import doc_from_offsets
from spacy_ga_ensemble.writing.tagged import TaggedText


def with_tokens(
    tagged: TaggedText, words: Sequence[tuple[int, int]], vocab: Vocab
) -> TaggedText:
    """words: the offsets of all tokens but white space. The spans fit them."""
    doc = doc_from_offsets(vocab, tagged.text, words)
    assert doc is not None
    starts = {token.idx: token.i for token in doc}
    ends = {token.idx + len(token): token.i + 1 for token in doc}
    annotate(doc, Annotation([(starts[a], ends[b], x) for a, b, x, _ in tagged.spans]))
    return replace(tagged, tokens=doc[:])
