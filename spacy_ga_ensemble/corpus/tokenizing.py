"""A passage's Doc: its exact text, with its own tokens or the tokenizer's."""

import re
from collections.abc import Sequence

from spacy.attrs import IDX, LENGTH
from spacy.tokenizer import Tokenizer as RuleTokenizer
from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_ga_ensemble.corpus.corpus import Tokenizer
from spacy_ga_ensemble.corpus.counting import word_offsets
from spacy_ga_ensemble.corpus.limits import MAX_PUNCTUATION_RUN, MAX_TEXT_LENGTH
from spacy_ga_ensemble.corpus.records import Passage
from spacy_ga_ensemble.corpus.source import SourceFile

_MARK = re.compile(r"[^\w\s]|_")
# The tokenizer takes off one affix at a time: a mark, perhaps with letters, as in 's.
_AFFIXES = re.compile(rf"(?:(?:{_MARK.pattern})[^\W\d_]{{0,8}}+){{20,}}+")


def tokenized(
    passage: Passage, tokenizer: Tokenizer, vocab: Vocab, source: SourceFile
) -> tuple[Doc, list[int], list[int]]:
    """The Doc, and where in the passage each of its tokens starts and ends."""
    if len(passage.text) > MAX_TEXT_LENGTH:
        problem = f"this text is past the limit of {MAX_TEXT_LENGTH:,} characters."
        raise source.error(problem, passage.line)
    if passage.words and not passage.has_spacing:
        tokens = [(a, b) for a, b in word_offsets(passage.words) if a < b]
        # Without `spaces`, spaCy keeps these tokens when it trains and evaluates.
        doc = Doc(vocab, words=[passage.text[start:end] for start, end in tokens])
        return doc, [start for start, _ in tokens], [end for _, end in tokens]
    doc = _exact_doc(passage, tokenizer, vocab, source)
    starts, lengths = doc.to_array([IDX, LENGTH]).T
    return doc, starts.tolist(), (starts + lengths).tolist()


def check_punctuation(text: str, source: SourceFile, line: int | None) -> None:
    for run in _AFFIXES.findall(text) if len(text) > MAX_PUNCTUATION_RUN else ():
        if len(_MARK.findall(run)) > MAX_PUNCTUATION_RUN:
            raise source.error(
                f"this text is past the limit of {MAX_PUNCTUATION_RUN:,} punctuation "
                "marks in a row, or with only a few letters between them.",
                line,
            )


def _exact_doc(
    passage: Passage, tokenizer: Tokenizer, vocab: Vocab, source: SourceFile
) -> Doc:
    text, line = passage.text, passage.line
    if passage.tokens and (doc := doc_from_offsets(vocab, text, passage.tokens)):
        return doc
    check_punctuation(text, source, line)
    doc = tokenizer(text)
    # spaCy's own rules keep the text, and joining it again takes as long as they do.
    if type(tokenizer) is not RuleTokenizer and doc.text != text:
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
        if end is not None and start < end <= len(text) and words and gap == " ":
            spaces[-1], position = True, end  # the usual case, in fewer steps
            words.append(text[start:end])
            spaces.append(False)
            continue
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
