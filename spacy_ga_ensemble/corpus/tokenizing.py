"""The tokenizer for a language, and a text's Doc with its own tokens or those."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
import spacy
from spacy.attrs import IDX, LENGTH
from spacy.language import Language
from spacy.tokenizer import Tokenizer as RuleTokenizer
from spacy.tokens import Doc
from spacy.util import compile_infix_regex, compile_prefix_regex
from spacy.vocab import Vocab

from spacy_ga_ensemble.core.errors import EnsembleError, corpus_option, warn
from spacy_ga_ensemble.corpus.corpus import Tokenizer
from spacy_ga_ensemble.corpus.input_file import InputFile
from spacy_ga_ensemble.corpus.marks import (
    HYPHENATION,
    IN_WORDS,
    SPELLING,
    Mark,
    PlainText,
    find_marks,
)
from spacy_ga_ensemble.corpus.offsets import word_offsets
from spacy_ga_ensemble.corpus.records import Passage, check_text
from spacy_ga_ensemble.corpus.token_rules import (
    MARK_TOKENIZER,
    in_any_case,
    split_at_dandas,
    split_unspaced,
)

MULTILINGUAL = "xx"
RULE_BASED = {"@tokenizers": "spacy.Tokenizer.v1"}
SPLITS_MARKS = {"@tokenizers": MARK_TOKENIZER}
_NO_SUCH_LANGUAGE = "[E048]"

# spaCy takes off one affix at a time, such as `!` or `'s`, and searches all the rest
# for the next. So that this takes linear time, a long run is cut after every so many.
_MOST_AFFIXES = 50
_AFFIXES = rf"(?:(?:[^\w\s]|_)[^\W_]{{0,8}}+){{{_MOST_AFFIXES}}}"
_LONG_RUN = re.compile(f"{_AFFIXES}(?={_AFFIXES})")
_UNSPACED = re.compile(r"\S+")


class MarkTokenizer(RuleTokenizer):
    """A language's rules, applied to the text without its marks. Those are tokens too.

    One that only spells a word, as a soft hyphen does, stays inside its token.
    """

    @classmethod
    def of(cls, nlp: Language) -> Self:
        """With the rules that spaCy gives the pipeline's language, in any case."""
        own: Any = nlp.Defaults
        special_cases, suffixes = in_any_case(own)
        return cls(
            nlp.vocab,
            special_cases,
            compile_prefix_regex(own.prefixes).search if own.prefixes else None,
            suffixes.search,
            compile_infix_regex(own.infixes).finditer if own.infixes else None,
            own.token_match,
            own.url_match,
        )

    def __call__(self, text: str) -> Doc:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise EnsembleError(
                f"The text has a lone surrogate, {text[error.start]!a}, at offset "
                f"{error.start:,}. That is half of a UTF-16 character, which a Doc "
                "cannot hold. Replace it with U+FFFD, which keeps the offsets."
            ) from None
        return _past(find_marks(text), self._plain, text)

    def _plain(self, text: str) -> Doc:
        return _past(_cuts_in_runs(text), super().__call__, text)


def tokenize(tokenizer: Tokenizer, text: str) -> Doc:
    """What the tokenizer gives, but in linear time."""
    is_quadratic = type(tokenizer) is RuleTokenizer
    return _past(_cuts_in_runs(text) if is_quadratic else (), tokenizer, text)


def piped(nlp: Language, texts: Iterable[str]) -> Iterator[Doc]:
    """What `nlp.pipe` gives, but in linear time."""
    return nlp.pipe(
        tokenize(nlp.tokenizer, t) if _cuts_in_runs(t) else t for t in texts
    )


def _cuts_in_runs(text: str) -> list[Mark]:
    """Marks that put a space into each long run of punctuation, every so often."""
    step = _MOST_AFFIXES
    if all(" " in text[i : i + step] for i in range(0, len(text) - step, step)):
        return []  # many times sooner than the pattern would tell
    cuts = (run.end() for run in _LONG_RUN.finditer(text))
    return [Mark(at, at + 1, SPELLING, f" {text[at]}") for at in cuts]


def _past(marks: Sequence[Mark], tokenizer: Tokenizer, text: str) -> Doc:
    """A Doc of the text, cut where the tokenizer cuts it with the marks read."""
    if not marks:
        return tokenizer(text)
    plain = PlainText(text, marks)
    doc = tokenizer(plain.text)
    starts, lengths = doc.to_array([IDX, LENGTH]).T.astype(np.int32)
    is_cut = np.zeros(len(text) + 1, dtype=bool)
    is_cut[plain.offsets.searchsorted(starts, "right") - 1] = True
    is_cut[plain.offsets.searchsorted(starts + lengths)] = True
    is_cut[[0, -1]] = True
    unbroken = list(text)
    for start, end, kind, _ in marks:
        if kind not in IN_WORDS:
            is_cut[start] = is_cut[end] = True
        elif kind == HYPHENATION:
            unbroken[start:end] = "-" * (end - start)
        is_cut[end] |= is_cut[start + 1 : end].any()
        is_cut[start + 1 : end] = False
    shown = "".join(unbroken)
    tokens = [
        token.span()
        for start, end in pairwise(np.flatnonzero(is_cut).tolist())
        for token in _UNSPACED.finditer(shown, start, end)
    ]
    marked = doc_from_offsets(doc.vocab, text, tokens)
    assert marked is not None
    return marked


def tokenized(
    passage: Passage, tokenizer: Tokenizer, vocab: Vocab, source: InputFile
) -> tuple[Doc, list[int], list[int]]:
    """The Doc, and where in the passage each of its tokens starts and ends."""
    text, line = passage.text, passage.line
    check_text(text, source.path, line)
    if passage.words and not passage.has_spacing:
        tokens = [(a, b) for a, b in word_offsets(passage.words) if a < b]
        # Without `spaces`, spaCy keeps these tokens when it trains and evaluates.
        words = Doc(vocab, words=[text[start:end] for start, end in tokens])
        return words, [start for start, _ in tokens], [end for _, end in tokens]
    doc = doc_from_offsets(vocab, text, passage.tokens) if passage.tokens else None
    if not doc:
        doc = tokenize(tokenizer, text)
        # spaCy's own rules keep the text, and joining it takes as long as they do.
        if type(tokenizer) not in (RuleTokenizer, MarkTokenizer) and doc.text != text:
            raise source.error(
                "the language's tokenizer alters this text, so its offsets cannot be "
                f"followed. Use {corpus_option('lang', MULTILINGUAL)}.",
                line,
            )
    starts, lengths = doc.to_array([IDX, LENGTH]).T
    return doc, starts.tolist(), (starts + lengths).tolist()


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


def resolve_language(lang: str | None) -> str:
    """spaCy's code for the language, or `xx`, with a warning, if it lacks one."""
    code = (lang or MULTILINGUAL).strip().lower().replace("_", "-").split("-")[0]
    try:
        # spaCy imports `spacy.lang.<code>`, which also holds other modules.
        if code.isalpha() and len(code) <= 3:
            return spacy.util.get_lang_class(code).lang or MULTILINGUAL
    except ImportError as error:
        if _NO_SUCH_LANGUAGE not in str(error):
            raise EnsembleError(f"Cannot load language {lang!r}: {error}") from None
    warn(
        f"spaCy has no language {lang!r}, so the multilingual tokenizer "
        f"({MULTILINGUAL}) is used."
    )
    return MULTILINGUAL


def blank_pipeline(lang: str | None) -> Language:
    """An empty pipeline, whose tokenizer splits marks, dandas and unspaced text."""
    code = resolve_language(lang)
    own = spacy.util.get_lang_class(code).default_config["nlp"]["tokenizer"]
    marking = {"nlp": {"tokenizer": SPLITS_MARKS}}
    try:
        nlp = spacy.blank(code, config=marking if own == RULE_BASED else {})
    except ImportError:
        # Japanese, Korean, Thai and Vietnamese, without their word segmenters.
        nlp = spacy.blank(code, config=marking)
    split_at_dandas(nlp.tokenizer)
    split_unspaced(nlp.tokenizer, code)
    return nlp
