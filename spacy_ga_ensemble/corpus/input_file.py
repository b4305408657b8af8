"""The files that a path stands for, and the one place that opens and decodes them.

An `InputFile` is read once, so a pipe serves as well as a file. Its start can be peeked
at to tell its format, and then it is either streamed or taken whole.
"""

import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from spacy_ga_ensemble.core.errors import EnsembleError, InputError, corpus_option
from spacy_ga_ensemble.core.files import is_compressed, open_unpacked, unpacked_path
from spacy_ga_ensemble.corpus.records import (
    MAX_COLUMNS,
    MAX_LINE_LENGTH,
    MAX_UNPACKED_BYTES,
    MAX_UNPACKED_RATIO,
    RepairKind,
    Repairs,
    quoted,
)

BOM = "\ufeff"
STANDARD_INPUT = Path("<stdin>")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

Line = tuple[int, str]  # its number from 1, and its text with its end
# A number from 1, a negative number from the right, or a name in the header.
Column = int | str
# Each way to cut up the text that a system tagged: into documents, or sentences.
Texts = Callable[[], Iterable[Sequence[str]]]

FENCE = RepairKind("Markdown code fence", "skipped", fails_strict=False)
NOT_DATA = RepairKind("file that holds no data", "skipped", fails_strict=False)
NO_SPANS_FILE = RepairKind("brat text with no .ann file", "skipped")
PACKED_COPY = RepairKind(".gz file beside its unpacked namesake", "skipped")
NOBODYS_COPY = RepairKind(
    "INCEpTION's or WebAnno's copy of a document before anyone labelled it",
    "skipped",
    fails_strict=False,
)

# Python's csv module writes \r\r\n on Windows unless it is told not to.
_LINE_END = re.compile(r"\r\r\n|\r\n?")
_FENCE = re.compile(r"```\w* *(?=\n)")
_HEAD_LENGTH = 100_000
_FIRST_LINES = 20
_CHUNK_BYTES = 1 << 20
_PLURALS = {
    "word": "words",
    "tag": "tags",
    "label": "labels",
    "start": "starts",
    "end": "ends",
    "mention": "entities",
    "pos": "POS tags",
    "chunk": "chunks",
    "sentence": "sentence ids",
    "document": "document ids",
}

# In a project's export, beside the annotators: what was imported, and suggestions.
_NOBODYS_NAME = re.compile(r"(INITIAL_CAS|CORRECTION_USER)\.\w+")
_SYSTEM_NAME = re.compile(r"\..*|~\$.*|.*~|__MACOSX|thumbs\.db|desktop\.ini", re.I)
_COMPANION_NAME = re.compile(
    r"(readme|licen[cs]e|copying)(\.txt)?|.*\.(md|rst|conf|cfg|py|sh|pdf|ya?ml|dtd|xsd)"
    # What Hugging Face saves beside a dataset's rows.
    r"|(dataset_(infos?|dict)|state)\.json|cache-\w+\.arrow",
    re.I,
)
# Beside labels these are notes, but they are text like any other.
_PROSE_NAME = re.compile(r"(?!readme|licen[cs]e).*\.(md|rst)", re.I)
_MEDIA_NAME = re.compile(r".*\.(png|jpe?g|gif|svg|webp|ico|mp[34]|wav)", re.I)


class Purpose(Enum):
    """What a file is read for."""

    GOLD = auto()
    ANSWERS = auto()  # as gold, but each person's labels of a text are a record
    WORDS = auto()  # it need have no tags, and any that it has are not read
    PREDICTIONS = auto()  # its last tags count, and bad ones are only reported


@dataclass
class Reading:
    """How a file was understood."""

    format: str = ""
    # What was chosen, such as "tags from" with "column 3".
    choices: dict[str, str] = field(default_factory=dict)
    # The first annotation that was passed over, which matters if no other is read.
    unread: InputError | None = None
    unmapped_spans: int = 0  # those that the label map dropped
    has_mapped_tag: bool = False  # the label map said what an unreadable cell means
    lost_spans: int = 0
    first_loss: InputError | None = None

    def __str__(self) -> str:
        chosen = (f"{what} {where}" for what, where in self.choices.items())
        return ", ".join([self.format, *chosen])


@dataclass
class InputFile:
    """A file or a pipe, with the settings and the log that its reader needs."""

    path: Path
    encoding: str | None = None  # None where no option names one, and UTF-8 is required
    repairs: Repairs = field(default_factory=Repairs)
    # The columns that the user chose, by role: word, tag, pos, chunk or sentence.
    columns: Mapping[str, Column] = field(default_factory=dict)
    purpose: Purpose = Purpose.GOLD
    texts: Texts = tuple  # for predictions that leave theirs out
    reading: Reading = field(default_factory=Reading)
    keeps_overlaps: bool = False
    on_line: Callable[[str], object] = len  # gets each line as it is written
    _held: list[str] = field(default_factory=list, init=False, repr=False)

    @property
    def needs_tags(self) -> bool:
        return self.purpose is not Purpose.WORDS

    @property
    def suffix(self) -> str:
        return unpacked_path(self.path).suffix.lower()

    @cached_property
    def head(self) -> str:
        """Enough of the start of `text` to tell its format by."""
        start = self.peek(2 * _HEAD_LENGTH)
        # Only the file's end shows whether a fence encloses it all.
        is_fenced = start.lstrip(BOM).startswith("```")
        text = _with_plain_ends(self.exact_text if is_fenced else start)
        return _unfenced(text).lstrip()[:_HEAD_LENGTH]

    @cached_property
    def first_lines(self) -> list[Line]:
        """The first few that are not blank."""
        filled = (line for line in self._numbered(self._peeked()) if line[1].strip())
        return list(islice(filled, _FIRST_LINES))

    def peek(self, length: int) -> str:
        """The lines as they are written, up to the one that passes `length`."""
        lines = []
        for line in self._peeked():
            lines.append(line)
            if (length := length - len(line)) < 0:
                break
        return "".join(lines)

    def stream(self) -> Iterator[Line]:
        """Every line. Those that were not peeked at are not kept, and come once."""
        return self._numbered(chain(self._held, self._rest))

    @cached_property
    def data(self) -> bytes:
        """All of a binary file."""
        data = bytearray()
        with self._open() as file:
            while chunk := file.read(_CHUNK_BYTES):
                data += chunk
                if is_compressed(self.path):
                    self.check_unpacked(len(data))
        return bytes(data)

    @cached_property
    def exact_text(self) -> str:
        """The text with its byte order mark and line ends as they are."""
        self._held += self._rest
        return "".join(self._held)

    @cached_property
    def text(self) -> str:
        text = _with_plain_ends(self.exact_text)
        if (body := _unfenced(text)) != text:
            self.repair(FENCE, 1)
        return body

    @cached_property
    def lines(self) -> list[str]:
        # Not splitlines(), which also splits at characters that can be tokens.
        lines = self.text.split("\n")
        longest = max(lines, key=len)
        self._check_length(longest, lines.index(longest) + 1)
        return lines

    def error(self, problem: str, line: int | None = None) -> InputError:
        return InputError(problem, self.path, line)

    def chose(self, what: str, where: str) -> None:
        self.reading.choices.setdefault(what, where)

    def chose_field(self, role: str, name: str | int) -> None:
        """Note where a role's values come from: a name, or a column from 1."""
        is_number = isinstance(name, int) or name.isdecimal()
        where = f"column {name}" if is_number else quoted(name)
        self.chose(f"{_PLURALS.get(role, role)} from", where)

    def passed_over(self, problem: str, line: int | None = None) -> None:
        self.reading.unread = self.reading.unread or self.error(problem, line)

    def repair(self, kind: RepairKind, line: int | None, detail: str = "") -> None:
        self.repairs.add(kind, self.path, line, detail)
        if kind.loses_span:
            self.reading.lost_spans += 1
            if self.reading.first_loss is None:
                self.reading.first_loss = self.error(f"{kind.fault} ({detail})", line)

    def check_width(self, columns: int, line: int | None) -> None:
        if columns > MAX_COLUMNS:
            problem = f"there are more than the limit of {MAX_COLUMNS:,} columns."
            raise self.error(problem, line)

    def check_unpacked(self, size: int) -> None:
        """Refuse a compressed file that holds, or has given so far, `size` bytes."""
        if size > self._most_unpacked:
            raise self.error(
                f"this file unpacks to more than the limit of {self._most_unpacked:,} "
                "bytes for its size. Save it uncompressed, such as in JSONL or CSV."
            )

    @cached_property
    def _most_unpacked(self) -> int:
        size = 0 if self.path == STANDARD_INPUT else self.path.stat().st_size
        return max(MAX_UNPACKED_BYTES, MAX_UNPACKED_RATIO * size)

    def _check_length(self, text: str, line: int) -> None:
        if len(text) > MAX_LINE_LENGTH:
            limit = f"the limit of {MAX_LINE_LENGTH:,} characters"
            raise self.error(f"this line is longer than {limit}.", line)

    def _numbered(self, lines: Iterable[str]) -> Iterator[Line]:
        is_limited = self.suffix not in JSON_SUFFIXES  # a JSON export may be one line
        for number, line in enumerate(lines, 1):
            if is_limited:
                self._check_length(line.rstrip("\r\n"), number)
            if "\0" in line[:2]:
                raise self._undecodable(number)
            yield number, line.lstrip(BOM)

    def _peeked(self) -> Iterator[str]:
        yield from self._held
        for line in self._rest:
            self._held.append(line)
            yield line

    @cached_property
    def _rest(self) -> Iterator[str]:
        # From a copy, or a reference cycle would keep a file open after a peek.
        return replace(self)._decoded()

    def _decoded(self) -> Iterator[str]:
        most = self._most_unpacked + 1 if is_compressed(self.path) else -1
        count = length = 0
        with self._open() as data:
            try:
                file = io.TextIOWrapper(data, self.encoding or "utf-8", newline="")
            except LookupError:
                raise EnsembleError(
                    f"Unknown {corpus_option('encoding', self.encoding)}. Examples: "
                    "utf-8, cp1252, iso-8859-2."
                ) from None
            try:
                while line := file.readline(most):
                    if not count and "\0" in line[:2]:  # UTF-16 can be valid UTF-8
                        raise self._undecodable(1)
                    line.encode()  # UTF-7 and the like can decode to a lone surrogate
                    count, length = count + 1, length + len(line)
                    if most > 0:
                        self.check_unpacked(length)
                    self.on_line(line)
                    yield line
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    count += error.object.count(b"\n", 0, error.start)
                raise self._undecodable(count + 1) from None
            finally:
                if not file.closed:
                    file.detach()  # or standard input would be closed with it

    def _open(self) -> AbstractContextManager[BinaryIO]:
        if self.path == STANDARD_INPUT:
            return nullcontext(sys.stdin.buffer)
        return open_unpacked(self.path)

    def _undecodable(self, line: int) -> InputError:
        if self.encoding is None:
            problem = "this is not UTF-8 text. Save it as text in that encoding."
            return self.error(problem, line)
        return self.error(
            f"this is not {self.encoding} text. Save it as UTF-8, or, if every input "
            f"file has the same encoding, name it with {corpus_option('encoding')}, "
            "such as cp1252, iso-8859-2, utf-16 or utf-16-le. Unpack an archive other "
            "than .gz first, and save a spreadsheet as CSV or .xlsx.",
            line,
        )


def _with_plain_ends(text: str) -> str:
    return _LINE_END.sub("\n", text.lstrip(BOM))


def _unfenced(text: str) -> str:
    """Language models' saved output often keeps its fence."""
    fence = _FENCE.match(text)
    if fence and (body := text[fence.end() :].rstrip()).endswith("\n```"):
        return body.removesuffix("```")
    return text


def files_under(path: Path, repairs: Repairs, *, with_spans: bool = True) -> list[Path]:
    """The file itself, or a folder's data files at any depth, in order of name.

    Of a brat pair, this gives the .ann file if `with_spans`, and else the text.
    """
    if path != STANDARD_INPUT and not path.exists():
        raise InputError("there is no such file or folder.", path)
    if not path.is_dir():
        return [path]
    files = []
    for file in sorted(path.rglob("*")):
        parts = file.relative_to(path).parts
        if not file.is_file() or any(map(_SYSTEM_NAME.fullmatch, parts)):
            continue
        name = unpacked_path(file).name
        is_prose = not with_spans and _PROSE_NAME.fullmatch(name)
        is_companion = _COMPANION_NAME.fullmatch(name) and not is_prose
        if is_companion or _MEDIA_NAME.fullmatch(name):
            repairs.add(NOT_DATA, file, None)
        elif with_spans and _NOBODYS_NAME.fullmatch(name):
            repairs.add(NOBODYS_COPY, file, None)
        elif is_compressed(file) and unpacked_path(file).is_file():
            # `gunzip --keep` leaves both, and each text would count twice.
            repairs.add(PACKED_COPY, file, None)
        else:
            files.append(file)
    suffixes = {file: unpacked_path(file).suffix for file in files}
    spans = {file for file in files if suffixes[file] == ".ann"}
    if not with_spans:
        return [file for file in files if file not in spans]
    brat_folders = {file.parent for file in spans}
    texts = {f for f in files if suffixes[f] == ".txt" and f.parent in brat_folders}
    for text in sorted(texts):
        if partner(text, ".ann") not in spans:
            repairs.add(NO_SPANS_FILE, text, None)
    return [file for file in files if file not in texts]


def partner(file: Path, suffix: str) -> Path:
    """The file of the same stem with another suffix. Either may be compressed."""
    plain = unpacked_path(file).with_suffix(suffix)
    packed = plain.with_name(f"{plain.name}.gz")
    return packed if packed.is_file() and not plain.is_file() else plain
