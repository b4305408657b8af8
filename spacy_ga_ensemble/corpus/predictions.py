"""Other systems' output files, aligned to the text that they tagged."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from os.path import commonprefix
from pathlib import Path

import numpy as np

from spacy_ga_ensemble.core.errors import InputError, warn
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.corpus.corpus import Corpus
from spacy_ga_ensemble.corpus.options import CorpusOptions
from spacy_ga_ensemble.corpus.repairs import RepairKind, Repairs, quoted
from spacy_ga_ensemble.corpus.source import Purpose
from spacy_ga_ensemble.corpus.tag_lines import holds_tags_alone, read_tag_lines
from spacy_ga_ensemble.corpus.tag_sequences import Entity
from spacy_ga_ensemble.corpus.tagged_text import FollowingTokenizer, ways_to_cut
from spacy_ga_ensemble.corpus.token_list import TokenList, edges_of

RESPELLED = RepairKind("token spelled unlike the text's", "aligned by position")
OFF_TOKENS = RepairKind("entity that does not fit the text's tokens", "dropped")
ACROSS_SENTENCES = RepairKind("entity across a sentence's end", "split there")

# Fewer differing tokens than this cannot show that two files are out of step.
_ENOUGH_DIFFERENCES = 8


def read_text(path: str | PathLike[str], options: CorpusOptions) -> Corpus:
    """Read the words of a corpus in any format, or of a file of one token a line."""
    return replace(options, label_map=None).read(path, purpose=Purpose.WORDS)


def read_predictions(
    path: str | PathLike[str], text: Corpus, options: CorpusOptions
) -> Spans:
    """A system's entities, over the tokens of `text` that are not white space.

    The format and column options describe the text, so they do not apply here.
    """
    options = CorpusOptions(
        encoding=options.encoding,
        label_map=options.label_map,
        strict=options.strict,
        allow_implausible=options.allow_implausible,
        spans_key=options.spans_key,
    )
    tokens = text.token_list
    repairs = Repairs(options.strict)
    source = options.source(Path(path), repairs, Purpose.PREDICTIONS)
    if holds_tags_alone(source):
        entities = read_tag_lines(source, tokens, options.label_map)
    else:
        predicted = options.read(
            path,
            FollowingTokenizer(text),
            quiet=True,
            purpose=Purpose.PREDICTIONS,
            texts=partial(ways_to_cut, text),
        )
        repairs = predicted.repairs
        is_prose = not any(doc.has_unknown_spaces for doc in text)
        aligned = _aligned(predicted, tokens, is_prose)
        entities = list(_within_sentences(aligned, tokens, Path(path), repairs))
    for repair in repairs:
        warn(str(repair))
    return Spans.from_triples(entities)


def _aligned(predicted: Corpus, text: TokenList, is_prose: bool) -> list[Entity]:
    own = predicted.token_list
    if own.words == text.words:
        return own.entities
    # A file of whole texts does not fix its tokens, so its characters decide.
    is_untokenized = not any(doc.has_unknown_spaces for doc in predicted)
    is_untokenized |= is_prose and len(own.words) != len(text.words)
    if is_untokenized and own.characters == text.characters:
        return list(_by_characters(own, text, predicted.repairs))
    pairs = enumerate(zip(own.words, text.words, strict=False))
    differing = [i for i, (theirs, ours) in pairs if theirs != ours]
    if len(own.words) != len(text.words) or _is_out_of_step(own, text, differing):
        theirs = ours = _parting(own, text, differing)
        if is_untokenized:  # other tokens are no fault, but other characters are
            at = len(commonprefix([own.characters, text.characters]))  # noqa: RUF071
            theirs, ours = (
                bisect_right(edges_of(x.words), at) - 1 for x in (own, text)
            )
        raise _mismatch(own, text, theirs, ours)
    for i in differing:
        detail = f"{quoted(own.words[i])} for {quoted(text.words[i])}"
        predicted.repairs.add(RESPELLED, *own.place(i), detail)
    return own.entities


def _is_out_of_step(own: TokenList, text: TokenList, differing: list[int]) -> bool:
    """Whether the differences are those of a shift or another text, not of spelling."""
    changed = [i for i in differing if own.words[i].lower() != text.words[i].lower()]
    shifted = sum(own.words[i] in text.words[max(i - 3, 0) : i + 4] for i in changed)
    return len(changed) >= _ENOUGH_DIFFERENCES and (
        2 * shifted > len(changed) or len(changed) > 0.8 * len(text.words)
    )


def _parting(own: TokenList, text: TokenList, differing: list[int]) -> int:
    """A token that is only respelled is not where the two part."""
    found = {*differing, min(len(own.words), len(text.words))}
    return min(i for i in found if {i + 1, i + 2} & found or i == max(found))


def _mismatch(own: TokenList, text: TokenList, theirs: int, ours: int) -> InputError:
    word = quoted(own.words[theirs]) if theirs < len(own.words) else "the file ends"
    wanted = text.describe(ours) if ours < len(text.words) else "has ended"
    problem = f"has {len(own.words)} tokens, and the text has {len(text.words)}"
    if len(own.words) == len(text.words):
        problem = "has other words than the text, or has them in another order"
    return InputError(
        f"this file {problem}. They part here: {word}, where the text {wanted}.",
        *own.place(min(theirs, len(own.words) - 1)),
    )


def _by_characters(
    own: TokenList, text: TokenList, repairs: Repairs
) -> Iterator[Entity]:
    offsets = edges_of(own.words)
    token_at = {offset: i for i, offset in enumerate(edges_of(text.words))}
    for start, end, label in own.entities:
        if offsets[start] in token_at and offsets[end] in token_at:
            yield token_at[offsets[start]], token_at[offsets[end]], label
        else:
            name = quoted(" ".join(own.words[start:end]))
            repairs.add(OFF_TOKENS, *own.place(start), name)


def _within_sentences(
    entities: list[Entity], text: TokenList, path: Path, repairs: Repairs
) -> Iterator[Entity]:
    for start, end, label in entities:
        cuts = np.flatnonzero(text.starts_sentence[start + 1 : end]) + start + 1
        for cut in cuts.tolist():
            repairs.add(ACROSS_SENTENCES, path, None, f"the text {text.describe(cut)}")
            yield start, cut, label
            start = cut
        yield start, end, label
