"""Runs a pipeline's components on the tokens of labelled Docs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from spacy.attrs import LEMMA, ORTH, POS, SENT_START, SPACY, TAG
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from spacy_ga_ensemble.pipeline.batching import batches

_INPUT_SPANS = ("chunks", "zones")
_INPUT_STRINGS = [TAG, POS, LEMMA]


def without_entities(doc: Doc, vocab: Vocab, keep: Iterable[str] = ()) -> Doc:
    """A copy with the Doc's tokens and other inputs, and these span groups."""
    strings = doc.vocab.strings
    words, spaces = doc.to_array([ORTH, SPACY]).T.tolist()
    copy = Doc(vocab, words=[strings[word] for word in words], spaces=spaces)
    for name in set(doc.to_array(_INPUT_STRINGS).ravel().tolist()):
        vocab.strings.add(strings[name])
    inputs = [SENT_START, *_INPUT_STRINGS]
    copy.from_array(inputs, doc.to_array(inputs))
    for key in {*_INPUT_SPANS, *keep} & set(doc.spans):
        copy.spans[key] = [Span(copy, s.start, s.end, s.label_) for s in doc.spans[key]]
        copy.spans[key].attrs.update(doc.spans[key].attrs)
    copy.cats.update(doc.cats)
    return copy


def run_component(
    component: Callable[[Doc], Doc] | Any, docs: Sequence[Doc]
) -> list[Doc]:
    if not hasattr(component, "pipe"):
        return [component(doc) for doc in docs]
    return [doc for batch in batches(docs) for doc in component.pipe(batch)]
