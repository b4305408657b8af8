"""Unlabelled text, read a piece at a time so that its size does not matter.

`TextReader` gives running text, the texts of rows, and the words of a corpus. Each text
has a `Heading`, which names it in the output.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from spacy.tokens import Doc

from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.core.errors import EnsembleError, InputError, option, warn
from spacy_ga_ensemble.core.files import unpacked_path
from spacy_ga_ensemble.corpus.corpus import Corpus, Origin, Tokenizer
from spacy_ga_ensemble.corpus.detection import CORPUS_SUFFIXES, detect_text
from spacy_ga_ensemble.corpus.input_file import (
    BOM,
    STANDARD_INPUT,
    InputFile,
    Line,
    Purpose,
    files_under,
)
from spacy_ga_ensemble.corpus.json_values import whole_characters
from spacy_ga_ensemble.corpus.layouts.passed_on import set_aside
from spacy_ga_ensemble.corpus.names import field_named
from spacy_ga_ensemble.corpus.raw_tables import Row
from spacy_ga_ensemble.corpus.reading import CorpusBuilder, CorpusOptions
from spacy_ga_ensemble.corpus.records import (
    MAX_TEXT_LENGTH,
    Repairs,
    check_text,
    quoted,
)
from spacy_ga_ensemble.corpus.tokenizing import tokenize

GivenTexts = Iterable[str | Mapping[str, Any]]

GIVEN = Path("<texts>")  # where errors say that they are
# In the `user_data` of a stored Doc that gathers several records: each one's fields.
RECORDS = "sentence_records"

# A paragraph past this many characters is cut at the next line's end.
_LONG_TEXT = 10_000
# spaCy refuses ten times this, so a longer line is cut, at a sentence if possible.
_LONGEST_TEXT = 100_000
# A blank line, the end of a sentence but not of `J.` or `Dr.`, or else any space.
_BREAKS = (r"\n[^\S\n]*\n", r"(?<!\b\w)(?<!\b\w\w)[.!?]\s|[।。]", r"\s")
_LAST_BREAK = [re.compile(f".*(?:{pattern})", re.S) for pattern in _BREAKS]


class Heading(NamedTuple):
    """All of a record but its text and its entities."""

    id: Any
    fields: Mapping[str, Any]


class InputText(NamedTuple):
    """One text of the input, and where it was read."""

    content: str | Doc | bytes  # a Doc, or its bytes, where the file fixes its tokens
    headings: Sequence[Heading]  # one, or one for each sentence of the Doc
    path: Path
    line: int | None
    starts_document: bool = True
    row: Mapping[str, Any] | None = None  # its row or record, as the file has it
    token_lines: Ints | None = None  # of a Doc


class RecordIds:
    """Names the records that are read under `root`, in their order."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._file, self._number = root, 0

    def of_file(self, file: Path) -> Heading:
        """For a file that is one text."""
        name = (
            file.name if file == self.root else file.relative_to(self.root).as_posix()
        )
        return Heading(name, {})

    def of_next(self, file: Path, fields: Mapping[str, Any]) -> Heading:
        """A record's own id, or else its number from 1, in a folder after its file."""
        self._number = self._number + 1 if file == self._file else 1
        self._file = file
        name = fields.get("id")
        if name is None or name == "":
            name = self._number
            if file != self.root:
                name = f"{self.of_file(file).id}:{name}"
        return Heading(name, {key: fields[key] for key in fields if key != "id"})


def corpus_headings(
    docs: Sequence[Doc], ids: RecordIds | None = None
) -> Iterator[tuple[Origin, list[Heading]]]:
    """For each Doc: one heading, or one for each sentence if it only gathers them."""
    if not isinstance(docs, Corpus):
        ids, origin = RecordIds(Path()), Origin(Path(), "", np.empty(0, np.int32))
        for doc in docs:
            yield origin, [ids.of_next(Path(), _stored_records(doc)[0])]
        return
    ids = ids or RecordIds(docs.path)
    for doc, origin in zip(docs, docs.origins, strict=True):
        if unpacked_path(origin.path).suffix == ".ann":
            name = unpacked_path(Path(ids.of_file(origin.path).id))
            yield origin, [Heading(name.with_suffix(".txt").as_posix(), {})]
            continue
        records = origin.kept or _stored_records(doc)
        if origin.is_marked and not any(records):
            records = records[:1]
        yield origin, [ids.of_next(origin.path, each or {}) for each in records]


def _stored_records(doc: Doc) -> Sequence[Mapping[str, Any]]:
    # spaCy keeps its extensions under tuples.
    own = {key: value for key, value in doc.user_data.items() if isinstance(key, str)}
    records = own.pop(RECORDS, ())
    is_split = bool(records) and doc.has_annotation("SENT_START")
    return records if is_split and len(records) == len(list(doc.sents)) else [own]


@dataclass(frozen=True)
class TextReader:
    """Reads running text, the texts of rows or JSON records, and a corpus's words.

    tokenizer: for a corpus's Docs. Without one a corpus is refused, and the content of
        every text is a string.
    split: what one text of a plain file is. None is "paragraph", with a warning for a
        file that looks like a list.
    """

    options: CorpusOptions
    tokenizer: Tokenizer | None = None
    text_column: str | None = None
    id_column: str | None = None
    split: str | None = "paragraph"

    def __post_init__(self) -> None:
        if self.split not in (None, "file", "paragraph", "line"):
            raise EnsembleError(
                f"{option('split')} takes file, paragraph or line, not {self.split!r}."
            )

    def read(self, text: str | PathLike[str] | GivenTexts) -> Iterator[InputText]:
        """Every text of a file, a folder, `-` or a program, the empty ones too."""
        if isinstance(text, str | PathLike):
            return self._files(root_of(text))
        return self._given(text)

    def _given(self, texts: GivenTexts) -> Iterator[InputText]:
        name, source = self.text_column or "text", InputFile(GIVEN)
        rows = (
            (number, dict(each) if isinstance(each, Mapping) else {name: each})
            for number, each in enumerate(texts, 1)
        )
        yield from self._row_texts(rows, name, source, RecordIds(GIVEN))
        source.repairs.warn()

    def _files(self, root: Path) -> Iterator[InputText]:
        repairs, ids, is_blank = Repairs(self.options.strict), RecordIds(root), True
        for file in files_under(root, repairs, with_spans=False):
            source = self.options.source(file, repairs, Purpose.WORDS)
            for text in self.texts_in(source, ids):
                is_blank = is_blank and not str(text.content).strip()
                yield text
        if is_blank and self.tokenizer is None:
            raise InputError("there is no text to read.", root)
        repairs.warn()

    def texts_in(self, source: InputFile, ids: RecordIds) -> Iterator[InputText]:
        named = self.options.format and self.options.format.lower()
        is_asked = "word" in source.columns or named not in (None, "csv", "json")
        if self.tokenizer and (is_asked or source.suffix in CORPUS_SUFFIXES):
            return self._corpus_texts(source, ids, is_last_resort=False)
        # In a folder, `text_column` is for the files that have columns.
        is_table = self.text_column is not None and source.path == ids.root
        reading = detect_text(source, named, self.text_column, is_table=is_table)
        if self.tokenizer and reading.is_corpus:
            return self._corpus_texts(source, ids, is_last_resort=bool(reading.refusal))
        if reading.refusal:
            raise reading.refusal
        if reading.rows is None:
            return self._plain_texts(source, ids)
        return self._row_texts(reading.rows, reading.text_name, source, ids)

    def _corpus_texts(
        self, source: InputFile, ids: RecordIds, *, is_last_resort: bool
    ) -> Iterator[InputText]:
        path, options = source.path, replace(self.options, label_map=None)
        builder = CorpusBuilder(
            path, options, self.tokenizer, source.repairs, Purpose.WORDS
        )
        builder.add_file(source)
        docs = builder.finish()
        has_spacing = [len(doc) > 0 and not doc.has_unknown_spaces for doc in docs]
        if is_last_resort and any(has_spacing):
            warn(
                f'{path} has no "text", so it is read as a corpus. If the wrong '
                f"field is tagged, name the text with {option('text_column')}."
            )
        for i, (origin, headings) in enumerate(corpus_headings(docs, ids)):
            line = int(origin.lines[0]) if len(origin.lines) else 0
            is_whole = origin.is_marked or has_spacing[i]
            yield InputText(
                docs[i], headings, path, line or None, is_whole, None, origin.lines
            )

    def _row_texts(
        self, rows: Iterable[Row], name: str, source: InputFile, ids: RecordIds
    ) -> Iterator[InputText]:
        """A field that the output would replace is kept as `input_NAME`."""
        for line, fields in rows:
            key = field_named(name, fields)
            if key is None or (text := _text_of(fields[key])) is None:
                problem = f'expected a record with "{name}", not {quoted(fields)}.'
                raise source.error(problem, line)
            id_key = field_named(self.id_column or "id", fields)
            if id_key is None and self.id_column is not None:
                asked, names = option("id_column", self.id_column), quoted(list(fields))
                raise source.error(f"{asked} is not among {names}.", line)
            row = dict(fields)
            for ours, theirs in (("text", key), ("id", id_key), ("spans", None)):
                if ours != theirs:
                    set_aside(fields, ours)
            if id_key is not None:
                fields["id"] = fields.get(id_key)
            text = whole_characters(text, source, line)
            heading = ids.of_next(source.path, fields)
            yield _checked(text, heading, source.path, line)._replace(row=row)

    def _plain_texts(self, source: InputFile, ids: RecordIds) -> Iterator[InputText]:
        path = source.path
        if self.split == "file":
            text = source.peek(MAX_TEXT_LENGTH).lstrip(BOM)
            yield _checked(text, ids.of_file(path), path, None)
        elif self.split == "line":
            for line, text in source.stream():
                yield _checked(text.rstrip("\r\n"), ids.of_next(path, {}), path, line)
        else:
            if self.split is None and _is_unbroken(source.first_lines):
                warn(
                    f"{path} starts with no blank lines, so its lines are read as "
                    "running text. If each line is a text, give "
                    f"{option('split', 'line')}."
                )
            for line, text in _paragraphs(source.stream()):
                yield _checked(text, ids.of_next(path, {"line": line}), path, line)


def root_of(path: str | PathLike[str]) -> Path:
    return STANDARD_INPUT if str(path) == "-" else Path(path)


def stream_texts(path: str | PathLike[str], encoding: str = "utf-8") -> Iterator[str]:
    """The paragraphs of text files, and the "text" of each JSON record or row."""
    for text in TextReader(CorpusOptions(encoding=encoding)).read(path):
        yield from (piece for _, piece in pieces_of(str(text.content)))


def docs_in(texts: Iterable[InputText], tokenizer: Tokenizer) -> Iterator[Doc]:
    """A long text comes as several."""
    for content, *_ in texts:
        if isinstance(content, Doc):
            yield content
        elif isinstance(content, str):
            yield from (tokenize(tokenizer, piece) for _, piece in pieces_of(content))


def pieces_of(text: str) -> Iterator[tuple[int, str]]:
    """Parts that any pipeline can take, with their offsets. A blank text has none."""
    start = 0
    while start < len(text):
        end = start + _LONGEST_TEXT
        if end < len(text):
            breaks = (pattern.match(text, start, end) for pattern in _LAST_BREAK)
            end = next((found.end() for found in breaks if found), end)
        if not text[start:end].isspace():
            yield start, text[start:end]
        start = end


def _checked(text: str, heading: Heading, path: Path, line: int | None) -> InputText:
    check_text(text, path, line)
    return InputText(text, [heading], path, line)


def _text_of(value: Any) -> str | None:
    """None for what cannot be a text. pandas writes an empty cell as null or NaN."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    is_text = not isinstance(value, list | tuple | dict | bytes | PathLike)
    return str(value) if is_text else None


def _is_unbroken(head: Sequence[Line]) -> bool:
    return len(head) > 2 and head[-1][0] - head[0][0] < len(head)


def _paragraphs(lines: Iterable[Line]) -> Iterator[Line]:
    paragraph: list[str] = []
    first = length = 0
    for number, line in lines:
        if line.strip():
            first = first if paragraph else number
            paragraph.append(line.rstrip("\r\n"))
            length += len(line)
        if paragraph and (not line.strip() or length > _LONG_TEXT):
            yield first, "\n".join(paragraph).strip()
            paragraph, length = [], 0
    if paragraph:
        yield first, "\n".join(paragraph).strip()
