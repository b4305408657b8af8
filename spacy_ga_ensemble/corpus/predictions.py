"""Other systems' output files, aligned to the text that they tagged.

A file may hold one tag a line and no words. Otherwise it is read as a corpus, which may
leave its tokens, or all its words, to the text.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby, pairwise
from os import PathLike
from os.path import commonprefix
from pathlib import Path

import numpy as np
from spacy.tokens import Doc

from spacy_ga_ensemble.core.arrays import Mask
from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.scoring import Entity
from spacy_ga_ensemble.core.spans import OUTSIDE, Spans
from spacy_ga_ensemble.corpus.corpus import Corpus, TokenList, edges_of, offsets_in
from spacy_ga_ensemble.corpus.detection import binary_format, is_raw_text
from spacy_ga_ensemble.corpus.input_file import BOM, InputFile, Purpose, files_under
from spacy_ga_ensemble.corpus.label_maps import LabelMap, load_label_map
from spacy_ga_ensemble.corpus.names import names_for
from spacy_ga_ensemble.corpus.nesting import layered_annotations
from spacy_ga_ensemble.corpus.raw_text import TextReader
from spacy_ga_ensemble.corpus.reading import CorpusBuilder, CorpusOptions
from spacy_ga_ensemble.corpus.records import (
    Passage,
    RepairKind,
    Repairs,
    Sentence,
    quoted,
)
from spacy_ga_ensemble.corpus.tables.rows import is_document_mark
from spacy_ga_ensemble.corpus.tags import (
    OUTSIDE_SPELLINGS,
    OUTSIDE_WORDS,
    annotations_of,
    is_number,
    looks_like_tag,
)
from spacy_ga_ensemble.corpus.tokenizing import doc_from_offsets, tokenize

RESPELLED = RepairKind("token spelled unlike the text's", "aligned by position")
OFF_TOKENS = RepairKind("entity that does not fit the text's tokens", "dropped")
ACROSS_SENTENCES = RepairKind("entity across a sentence's end", "split there")

Tags = dict[int, str]  # by line

# Fewer differing tokens than this cannot show that two files are out of step.
_ENOUGH_DIFFERENCES = 8
_SAMPLED_FILES = 9
_TAG = r"(?:O|[BIESLU]-\w[\w-]*+)"
# An id or the gold tag may come first, and a score last.
_AMID_OTHERS = re.compile(
    rf"(?:(?:\d[\d_-]*+|{_TAG})[\s,]+)?({_TAG})(?:[\s,:][01]\.\d+)?"
)


def read_text(path: str | PathLike[str], options: CorpusOptions) -> Corpus:
    """The text that systems tagged, as a corpus with no labels.

    It may be a corpus in any format, one token a line, or raw text as `tag` reads it.
    """
    options, path = replace(options, label_map=None), Path(path)
    if not _holds_raw_text(path, options):
        return options.read(path, purpose=Purpose.WORDS)
    repairs = Repairs(options.strict)
    builder = CorpusBuilder(path, options, None, repairs, Purpose.WORDS)
    split = "file" if path.is_dir() else "paragraph"
    texts = TextReader(CorpusOptions(encoding=options.encoding), split=split).read(path)
    for file, own in groupby(texts, lambda raw: raw.path):
        passages = (
            Passage(str(text), [], line, kept={**fields, "id": name})
            for text, [(name, fields)], _, line, *_ in own
        )
        builder.add(passages, options.source(file, repairs, Purpose.WORDS))
    return builder.finish()


def _holds_raw_text(path: Path, options: CorpusOptions) -> bool:
    """A folder goes by most of its first files. A pipe cannot be looked at twice."""
    if options.format or options.word_column is not None:
        return False
    files = files_under(path, Repairs())[:_SAMPLED_FILES]
    sources = [InputFile(file, options.encoding) for file in files]
    filled = [x for x in sources if not x.path.is_file() or x.path.stat().st_size]
    raw = sum(source.path.is_file() and is_raw_text(source) for source in filled)
    return 2 * raw >= len(filled)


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
    if _holds_tags_alone(source):
        entities = _read_tag_lines(source, tokens, options.label_map)
    else:
        predicted = options.read(
            path,
            _FollowingTokenizer(text),
            quiet=True,
            purpose=Purpose.PREDICTIONS,
            texts=partial(_ways_to_cut, text),
        )
        repairs = predicted.repairs
        is_prose = not any(doc.has_unknown_spaces for doc in text)
        aligned = _aligned(predicted, tokens, is_prose)
        entities = list(_within_sentences(aligned, tokens, Path(path), repairs))
    repairs.warn()
    return Spans.from_triples(entities)


class _FollowingTokenizer:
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
        return tokenize(self._corpus.tokenizer, text)


def _ways_to_cut(corpus: Corpus) -> Iterator[list[str]]:
    """The corpus as a list of documents, and as one of sentences."""
    yield [doc.text for doc in corpus]
    tokens = corpus.token_list
    yield [" ".join(tokens.words[start:end]) for start, end in tokens.sentences()]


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


def _holds_tags_alone(source: InputFile) -> bool:
    if not source.path.is_file() or binary_format(source):
        return False
    filled = alone = tags = 0
    for line, count in Counter(source.head.split("\n")).items():
        cells = _tag_of(line).split()
        if cells and line[0] != "#" and not is_document_mark(cells):
            filled += count
            if len(cells) == 1:
                is_tag = looks_like_tag(cells[0]) or is_number(cells[0])
                alone += count
                tags += count * (is_tag or cells[0].lower() in OUTSIDE_WORDS)
    return alone > 0.8 * filled and 4 * tags > alone


@lru_cache(maxsize=1_000)
def _tag_of(line: str) -> str:
    found = _AMID_OTHERS.fullmatch(line := line.lstrip(BOM).strip())
    return found[1] if found else line


def _read_tag_lines(
    source: InputFile, text: TokenList, label_map: LabelMap | None
) -> list[Entity]:
    stripped = map(_tag_of, source.lines)
    tags = {
        number: line
        for number, line in enumerate(stripped, 1)
        if line and line[0] != "#" and not (line[0] == "-" and is_document_mark([line]))
    }
    name = tags[min(tags)].rpartition(",")[2]
    if names_for("tag", [name]) and not name.isupper():  # a header, as ENTITY is not
        del tags[min(tags)]
    lines = _line_of_each_token(tags, text, source)
    bounds = list(text.sentences())
    sentences = [
        Sentence(text.words[a:b], lines[a:b], [tags[line] for line in lines[a:b]])
        for a, b in bounds
    ]
    renamed = load_label_map(label_map)
    decode = layered_annotations if source.keeps_overlaps else annotations_of
    annotations = decode(sentences, source, renamed)
    return [
        (first + start, first + end, renamed.get(label, label))
        for (first, _), annotation in zip(bounds, annotations, strict=True)
        for start, end, label in annotation.entities
        if renamed.get(label) != OUTSIDE
    ]


def _line_of_each_token(tags: Tags, text: TokenList, source: InputFile) -> list[int]:
    text_lines = _text_lines(text)
    if text_lines and _follows_lines(tags, text, text_lines):
        return list(text.lines.tolist())
    lines = list(tags)
    # The text's file may have lost the document marks that the system tagged.
    marks = {start + number for number, start in enumerate(text.document_starts)}
    if len(lines) == len(text.words) + len(marks) and all(
        tags[lines[mark]] in OUTSIDE_SPELLINGS for mark in marks
    ):
        lines = [line for index, line in enumerate(lines) if index not in marks]
    # A break where the text has none would mean that equal counts are an accident.
    if len(lines) == len(text.words) and (
        not text_lines or not np.any(_breaks(lines) & ~text.starts_sentence)
    ):
        return lines
    raise _count_mismatch(tags, text, text_lines, source)


def _text_lines(text: TokenList) -> list[bool]:
    """Which lines of the text's file are filled, if it has one token a line."""
    first = text.origins[0]
    is_one_file = all(origin.path == first.path for origin in text.origins)
    if not is_one_file or not np.all(np.diff(text.lines, prepend=0) > 0):
        return []
    source = InputFile(first.path, first.encoding)
    lines = [] if binary_format(source) else source.lines
    return [bool(line.strip()) for line in lines]


def _follows_lines(tags: Tags, text: TokenList, is_filled: list[bool]) -> bool:
    token_lines = set(text.lines.tolist())
    spare = tags.keys() - token_lines
    on_blanks = {n for n in spare if n > len(is_filled) or not is_filled[n - 1]}
    # Some systems tag every line, blank or not.
    tags_every_line = len(tags) == len(is_filled) - (not is_filled[-1])
    return (
        tags.keys() >= token_lines
        and all(tags[line] in OUTSIDE_SPELLINGS for line in on_blanks)
        and (not on_blanks or tags_every_line)
    )


def _count_mismatch(
    tags: Tags, text: TokenList, is_filled: list[bool], source: InputFile
) -> InputError:
    """Report by token or by the text's lines, whichever the file follows further."""
    lines, token_count = list(tags), len(text.words)
    breaks = _breaks(lines)
    first = min(len(lines), token_count)
    if breaks[1:].any():
        differing = np.flatnonzero(breaks[:first] != text.starts_sentence[:first])
        first = int(differing[0]) if len(differing) else first
    is_surplus = first < len(lines) and not breaks[first]
    line = lines[first] if is_surplus else lines[first - 1] + 1
    counts = f"{len(tags)} tags for {token_count} tokens"
    filled = {number for number, is_so in enumerate(is_filled, 1) if is_so}
    if (by_lines := min(tags.keys() ^ filled, default=0)) > line:
        line, marks = by_lines, len(filled) - token_count
        counts = (
            f"{len(tags)} tags where the text has {len(filled)} filled lines, or, "
            f"without its marks, {len(tags) - marks} tags for {token_count} tokens"
        )
    return source.error(f"the text and this file first differ here: {counts}.", line)


def _breaks(lines: list[int]) -> Mask:
    """Which of the lines come first or after a gap."""
    return np.diff(lines, prepend=-1) > 1
