"""What a format reads from a file before it becomes Docs, within which limits.

Also the log of repairs: everything that reading changed or left out.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from spacy.tokens import DocBin

from spacy_ga_ensemble.core.errors import InputError, corpus_option, spelled, warn

DOCUMENT_MARK = "-DOCSTART-"
NOWHERE = -1

# Sizes past which a file is refused at once. Each is far above real use.

# Characters in a line. A JSON export may be one line, so JSON is exempt.
MAX_LINE_LENGTH = 10_000_000
# Characters in one annotated or raw text.
MAX_TEXT_LENGTH = 10_000_000
MAX_JSON_DEPTH = 100
MAX_COLUMNS = 1_000
# Entities that hold one token.
MAX_NESTING = 100
# Tokens of an entity that is given by its text alone. A longer one is not found.
MAX_STRING_TOKENS = 100
# Characters of Python source. Its parser takes some hundred bytes for each.
MAX_PYTHON_LENGTH = 10_000_000
# A compressed file may unpack to this many bytes, or this many times its size.
MAX_UNPACKED_BYTES = 200_000_000
MAX_UNPACKED_RATIO = 200

_is_confidential = ContextVar("is_confidential", default=False)

_EXAMPLES_KEPT = 5
_LONGEST_QUOTE = 60


@dataclass(slots=True)
class Sentence:
    """Words with a tag each, spelled as in the file. Absent columns are empty."""

    words: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    pos: list[str] = field(default_factory=list)
    chunk_tags: list[str] = field(default_factory=list)
    starts_document: bool = False
    kept: Mapping[str, Any] | None = None  # its record's `id` and `meta`

    def only(self, tokens: Sequence[int]) -> "Sentence":
        columns = (self.words, self.lines, self.tags, self.pos, self.chunk_tags)
        parts: list[Any] = [[each[i] for i in tokens if each] for each in columns]
        return Sentence(*parts)


class Mention(NamedTuple):
    """An entity by character offsets. With no label, its tokens are unknown."""

    start: int
    end: int
    label: str | None
    quote: str | None = None  # the entity's text, where the file repeats it
    line: int | None = None  # where it is not the passage's own

    def moved(self, start: int, end: int) -> "Mention":
        """With other offsets, unless it has none."""
        return self if self.is_string else Mention(start, end, *self[2:])

    @property
    def is_string(self) -> bool:
        """Whether the file gives the entity's text, but not its place."""
        return self.start == self.end == NOWHERE and self.quote is not None


@dataclass(slots=True)
class Passage:
    """One text with its entities as offsets."""

    text: str
    mentions: Sequence[Mention]
    line: int | None
    # The offsets of the tokens that the annotator saw, where the file has them.
    tokens: Sequence[tuple[int, int]] | None = None
    # False where tokens outside the mentions were not looked at.
    is_complete: bool = True
    # The file's list of tokens, which the mentions may count in place of characters.
    words: Sequence[str] | None = None
    # True where the layout is one whose spans end on their last token, not after it.
    names_last_token: bool = False
    # True where the names of the spans' fields say that they count tokens.
    counts_tokens: bool = False
    # False where the text is only the tokens, joined by spaces.
    has_spacing: bool = True
    # True where a reader has counted the offsets itself, so that they are not in doubt.
    is_placed: bool = False
    kept: Mapping[str, Any] | None = None  # its record's `id` and `meta`


Record = Sentence | Passage | DocBin


@contextmanager
def confidential() -> Iterator[None]:
    """Within the block, no message quotes a file."""
    token = _is_confidential.set(True)
    try:
        yield
    finally:
        _is_confidential.reset(token)


def quoted(value: object) -> str:
    """A value from a file, made short and printable for a message."""
    if _is_confidential.get():
        return "(not shown)"
    text = repr(value[:_LONGEST_QUOTE] if isinstance(value, str) else value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


@dataclass(frozen=True)
class RepairKind:
    """A fault that files have, and what reading does about it."""

    fault: str
    remedy: str
    # False where the file itself asks for it, as with a rejected annotation.
    fails_strict: bool = True
    # True where the repair gives up one of the file's spans.
    loses_span: bool = False


@dataclass
class Repair:
    """How often one kind of repair was made, and the first few places."""

    kind: RepairKind
    count: int = 0
    examples: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        heading = f"{self.count:,} x {self.kind.fault}: {self.kind.remedy}"
        return "\n  ".join([spelled(heading), *self.examples])


class Repairs:
    """The repairs so far, by kind. If `strict`, a repair is an error instead."""

    def __init__(self, strict: bool = False) -> None:
        self._strict = strict
        self._by_kind: dict[RepairKind, Repair] = {}

    def add(
        self, kind: RepairKind, path: Path, line: int | None, detail: str = ""
    ) -> None:
        detail = "" if _is_confidential.get() else detail
        if self._strict and kind.fails_strict:
            fault = f"{kind.fault} ({detail})" if detail else kind.fault
            remedy = f"Without {corpus_option('strict', True)}: {kind.remedy}."
            raise InputError(f"{fault}. {remedy}", path, line)
        repair = self._by_kind.setdefault(kind, Repair(kind))
        repair.count += 1
        if len(repair.examples) < _EXAMPLES_KEPT:
            place = str(path) if line is None else f"{path}:{line}"
            repair.examples.append(f"{place}: {detail}" if detail else place)

    def warn(self) -> None:
        for repair in self:
            warn(str(repair))

    def __iter__(self) -> Iterator[Repair]:
        return iter(self._by_kind.values())

    def __len__(self) -> int:
        return len(self._by_kind)


# Kinds that several formats share. The others stand beside the code that makes them.
NOT_ANNOTATED = RepairKind("task with no annotation", "left out", fails_strict=False)
SEVERAL = RepairKind(
    "task with annotations that differ",
    "the ground truth or else the latest is kept, but `adjudicate` can merge them",
)
NO_LABEL = RepairKind("span with no label", "marked unknown", loses_span=True)
DISCONTINUOUS = RepairKind("span in separate pieces", "marked unknown")
NO_WORD = RepairKind("tag with no word", "dropped")
REJECTED = RepairKind("rejected or skipped annotation", "left out", fails_strict=False)


def check_text(text: str, path: Path, line: int | None) -> None:
    """The limit of every command on one text."""
    if len(text) > MAX_TEXT_LENGTH:
        limit = f"{MAX_TEXT_LENGTH:,} characters"
        raise InputError(f"this text is past the limit of {limit}.", path, line)
