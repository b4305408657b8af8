"""A labelled Doc as a pipeline should get it: without the answers."""

from collections.abc import Iterable
from typing import Any

from spacy.attrs import LEMMA, ORTH, POS, SENT_START, SPACY, TAG
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

_INPUT_SPANS = ("chunks", "zones")
_INPUT_STRINGS = [TAG, POS, LEMMA]


def without_entities(doc: Doc, vocab: Vocab, keep: Iterable[str] = ()) -> Doc:
    """A copy with the Doc's tokens and other inputs, and these span groups."""
    strings = doc.vocab.strings
    tokens: Any = doc.to_array([ORTH, SPACY])
    words, spaces = tokens.T.tolist()
    copy = Doc(vocab, words=[strings[word] for word in words], spaces=spaces)
    inputs: Any = doc.to_array([SENT_START, *_INPUT_STRINGS])
    for name in set(inputs[:, 1:].ravel().tolist()):
        vocab.strings.add(strings[name])
    copy.from_array([SENT_START, *_INPUT_STRINGS], inputs)
    for key in {*_INPUT_SPANS, *keep} & set(doc.spans):
        copy.spans[key] = [Span(copy, s.start, s.end, s.label_) for s in doc.spans[key]]
        copy.spans[key].attrs.update(doc.spans[key].attrs)
    copy.cats.update(doc.cats)
    return copy
