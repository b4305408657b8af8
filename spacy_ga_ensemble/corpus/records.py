"""What a format reads from a file, before it becomes Docs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spacy.tokens import DocBin

DOCUMENT_MARK = "-DOCSTART-"
NOWHERE = -1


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
