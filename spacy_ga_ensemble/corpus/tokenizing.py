"""A passage's Doc: its exact text, with its own tokens or the tokenizer's."""

import re
from collections.abc import Sequence

from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_ga_ensemble.corpus.corpus import Tokenizer
from spacy_ga_ensemble.corpus.limits import MAX_PUNCTUATION_RUN, MAX_TEXT_LENGTH
from spacy_ga_ensemble.corpus.records import Passage
from spacy_ga_ensemble.corpus.source import SourceFile

_MARK = r"(?:[^\w\s]|_)"
_LONG_RUN = re.compile(rf"(?<!{_MARK}){_MARK}{{{MAX_PUNCTUATION_RUN + 1}}}")


def tokenized(
    passage: Passage, tokenizer: Tokenizer, vocab: Vocab, source: SourceFile
) -> Doc:
    text, line = passage.text, passage.line
    if len(text) > MAX_TEXT_LENGTH:
        problem = f"this text is past the limit of {MAX_TEXT_LENGTH:,} characters."
        raise source.error(problem, line)
    if passage.tokens and (doc := doc_from_offsets(vocab, text, passage.tokens)):
        return doc
    if _LONG_RUN.search(text):
        raise source.error(
            f"this text is past the limit of {MAX_PUNCTUATION_RUN:,} punctuation "
            "marks in a row.",
            line,
        )
    doc = tokenizer(text)
    if doc.text != text:
        raise source.error(
            "the language's tokenizer alters this text, so its offsets cannot be "
            "followed. Use --lang xx.",
            line,
        )
    return doc


def doc_from_offsets(
    vocab: Vocab, text: str, tokens: Sequence[tuple[int, int]]
) -> Doc | None:
    """A Doc of the exact text with these tokens, or None if they do not tile it."""
    words: list[str] = []
    spaces: list[bool] = []
    position = 0
    for start, end in [*tokens, (len(text), None)]:
        gap = text[position:start]
        if start < position or gap.strip() or (end is not None and end <= start):
            return None
        if gap.startswith(" ") and words:
            spaces[-1], gap = True, gap[1:]
        for word in (gap, text[start:end]):
            if word:
                words.append(word)
                spaces.append(False)
        position = end or position
    return Doc(vocab, words=words, spaces=spaces)
