"""Other spellings of the training text, to match the text that will be tagged."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from spacy_ga_ensemble.core.arrays import Mask, bounds_of, owners_of
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import LabelledText, Strings, Text

_LOWER_CASED_ONE_IN = 2


def retokenized(
    labelled: LabelledText, split: Callable[[str], Sequence[str]]
) -> LabelledText | None:
    """The sentences in which `split` cuts a word up, or None if there are none."""
    text = labelled.text
    pieces = [split(word) or [word] for word in text.words.distinct]
    counts = np.array([len(each) for each in pieces], dtype=np.int32)[text.words.ids]
    changed = _sentences_with(counts > 1, text)
    if not changed.any():
        return None
    moved = bounds_of(counts)
    origins = owners_of(moved)
    rows = labelled.entities.rows.copy()
    rows[:, :2] = moved[rows[:, :2]]
    cut_up = Text(
        Strings.from_list(p for word in text.words.ids.tolist() for p in pieces[word]),
        moved[text.sentence_bounds],
        moved[text.document_bounds],
        {name: values.take(origins) for name, values in text.annotations.items()},
    )
    entities = Spans(labelled.entities.labels, rows)
    return _only(LabelledText(cut_up, entities, labelled.unknown[origins]), changed)


def lower_cased(labelled: LabelledText) -> LabelledText | None:
    """A share of the sentences in lower case, or None if the script has no case."""
    text = labelled.text
    lowered = Strings.from_list(word.lower() for word in text.words.distinct)
    words = Strings(lowered.distinct, lowered.ids[text.words.ids])
    capitals = np.array([word != word.lower() for word in text.words.distinct])
    chosen = _sentences_with(capitals[text.words.ids], text)
    chosen &= np.arange(text.sentence_count) % _LOWER_CASED_ONE_IN == 0
    if not chosen.any():
        return None
    return _only(replace(labelled, text=replace(text, words=words)), chosen)


def _sentences_with(tokens: Mask, text: Text) -> Mask:
    return np.logical_or.reduceat(tokens, text.sentence_bounds[:-1])


def _only(labelled: LabelledText, sentences: Mask) -> LabelledText:
    unknown = labelled.unknown | ~labelled.text.tokens_of(sentences)
    return replace(labelled, unknown=unknown)
