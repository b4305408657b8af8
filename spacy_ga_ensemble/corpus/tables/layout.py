"""Which column holds what: as the user says, the header names, or the cells show."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from spacy_ga_ensemble.corpus.limits import MAX_COLUMNS
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.source import Purpose, SourceFile
from spacy_ga_ensemble.corpus.tables.header import chosen_column, columns_for
from spacy_ga_ensemble.corpus.tables.rows import Row
from spacy_ga_ensemble.corpus.tables.tag_columns import (
    Cells,
    entity_columns,
    holds_chunks,
    tag_columns,
)
from spacy_ga_ensemble.corpus.tag_spelling import PLACEHOLDERS, is_number


@dataclass(frozen=True)
class ColumnRoles:
    """Column positions, from 0."""

    width: int
    word: int
    tag: int | None
    inner_tags: Sequence[int] = ()
    pos: int | None = None
    chunk: int | None = None
    sentence: int | None = None
    document: int | None = None
    token_number: int | None = None


class _Roles(dict[str, int]):
    """The column of each role. The first to claim a role or a column keeps it."""

    def free(self, columns: Iterable[int]) -> list[int]:
        return [column for column in columns if column not in self.values()]

    def claim(self, role: str, candidates: Iterable[int]) -> None:
        for column in self.free(candidates):
            self.setdefault(role, column)


def find_layout(
    rows: Sequence[Row], header: Sequence[str], source: SourceFile
) -> ColumnRoles:
    """The layout of a table, from a sample of its tokens' rows."""
    first_line, first_row = rows[0]
    width = len(header) or _usual_width(rows, source)
    if width > MAX_COLUMNS:
        problem = f"there are more than the limit of {MAX_COLUMNS:,} columns."
        raise source.error(problem, first_line)
    full = [cells for _, cells in rows if header or len(cells) == width]
    columns = [[row[i] if i < len(row) else "" for row in full] for i in range(width)]
    filled = [i for i in range(width) if any(columns[i])]

    roles = _Roles(_chosen_roles(header, width, source))
    roles.claim("word", columns_for("word", header))
    for role in ("sentence", "document", "pos", "chunk"):
        roles.claim(role, [i for i in columns_for(role, header) if i in filled])
    tagged = roles.free(tag_columns(columns, source)) if width > 1 else []
    inner = _claim_tags(roles, tagged, columns, header, source)
    if "tag" not in roles and source.needs_tags:
        raise source.error(_no_tags(first_row, width), first_line)

    untagged = [i for i in roles.free(filled) if i not in tagged]
    leading = [i for i in untagged if i < roles.get("word", untagged[-1])]
    gaps = sum(after[0] > before[0] + 1 for before, after in pairwise(rows))
    ids = _claim_ids(roles, leading, columns, gaps)
    roles.claim("word", [i for i in [*untagged, *range(width)] if i not in ids])
    if "word" not in roles:
        raise source.error("there is no column left for the words.", first_line)
    word, tag = roles["word"], roles.get("tag", width)
    between = [i for i in untagged if word < i < tag and not header]
    roles.claim("pos", [i for i in between if _holds_pos(columns[i], columns[word])])
    return ColumnRoles(width, roles.pop("word"), roles.pop("tag", None), inner, **roles)


def _claim_tags(
    roles: _Roles,
    tagged: Sequence[int],
    columns: Sequence[Cells],
    header: Sequence[str],
    source: SourceFile,
) -> list[int]:
    """Find the entity and chunk tags. Returns the columns of nested entities."""
    if source.purpose is Purpose.PREDICTIONS and len(columns) > 1:
        is_last = bool(tag_columns(columns[-1:], source))
        roles.claim("tag", [len(columns) - 1] if is_last else tagged[-1:])
    named = columns_for("tag", header)
    roles.claim("tag", [i for i in named if i in tagged] + named)
    inner: list[int] = []
    if "tag" not in roles and tagged:
        roles["tag"], *inner = entity_columns(tagged, columns, source)
    roles.claim("chunk", [i for i in tagged if holds_chunks(columns[i])])
    return inner


def _claim_ids(
    roles: _Roles, leading: Sequence[int], columns: Sequence[Cells], gaps: int
) -> list[int]:
    """Find and return the ids before the words, given the number of blank lines."""
    numbers, groups = [], []
    for i in leading:
        if _counts_tokens(columns[i]):
            numbers.append(i)
        elif _names_groups(columns[i]):
            groups.append(i)
        elif "word" not in roles:
            break
    groups.sort(key=lambda i: _changes(columns[i]))
    # An id that changes less often than the blank lines come is a document's.
    roles.claim("sentence", [i for i in groups[-1:] if _changes(columns[i]) >= gaps])
    roles.claim("document", groups)
    roles.claim("token_number", numbers[::-1])
    return numbers + groups


def _usual_width(rows: Sequence[Row], source: SourceFile) -> int:
    widths = Counter(len(cells) for _, cells in rows)
    # Where many rows are a word alone, they have lost their tags.
    if source.needs_tags and 4 * (len(rows) - widths[1]) >= len(rows):
        del widths[1]
    return widths.most_common(1)[0][0]


def _chosen_roles(
    header: Sequence[str], width: int, source: SourceFile
) -> dict[str, int]:
    # A text without tags may share its options with a labelled file.
    wanted = [
        r for r in source.columns if source.needs_tags or r in ("word", "sentence")
    ]
    roles = {role: chosen_column(role, header, width, source) for role in wanted}
    if len(set(roles.values())) < len(roles):
        raise source.error("two of the column options name the same column.")
    return roles


def _no_tags(first_row: Sequence[str], width: int) -> str:
    if width == 1:
        return f"expected a word and its tag, but found {quoted(' '.join(first_row))}."
    return (
        "no column holds entity tags such as O and B-PER. Choose one with "
        "--tag-column, or name the file's format with --format."
    )


def _counts_tokens(cells: Cells) -> bool:
    numbers = [int(cell) for cell in cells if is_number(cell) and len(cell) < 12]
    if not numbers or len(numbers) < 0.9 * len(cells) or numbers[0] > 1:
        return False
    steps = [b == a + 1 or b == numbers[0] for a, b in pairwise(numbers)]
    repeats = sum(a == b for a, b in pairwise(numbers))
    return sum(steps) >= 0.9 * len(steps) and 2 * repeats < max(len(steps), 1)


def _names_groups(cells: Cells) -> bool:
    """Whether the cells are ids, on each row of a sentence or only on its first."""
    ids = [cell for cell in cells if cell]
    has_digits = sum(any(map(str.isdigit, cell)) for cell in ids) >= 0.9 * len(ids)
    return has_digits and 3 * _changes(cells) < 2 * (len(cells) - 1)


def _changes(ids: Cells) -> int:
    return sum(after not in ("", before) for before, after in pairwise(ids))


def _holds_pos(cells: Cells, words: Cells) -> bool:
    pairs = [
        (cell, word)
        for cell, word in zip(cells, words, strict=True)
        if cell[:1].isalpha() and cell not in PLACEHOLDERS
    ]
    like_pos = sum(cell[0].isupper() and cell != word for cell, word in pairs)
    return like_pos > 0.8 * len(pairs)
