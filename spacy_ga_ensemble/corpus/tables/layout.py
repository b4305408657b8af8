"""Which column holds what: as the user says, the header names, or the cells show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from spacy_ga_ensemble.corpus.limits import MAX_COLUMNS
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.source import Purpose, Source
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
class Layout:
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


def find_layout(rows: Sequence[Row], header: Sequence[str], source: Source) -> Layout:
    """The layout of a table, from a sample of its tokens' rows."""
    width = len(header) or _usual_width(rows)
    if width > MAX_COLUMNS:
        raise source.error(
            f"there are more than the limit of {MAX_COLUMNS:,} columns.", rows[0][0]
        )
    full = [cells for _, cells in rows if header or len(cells) == width]
    columns = [[row[i] if i < len(row) else "" for row in full] for i in range(width)]
    roles = _chosen_roles(header, width, source)

    def free(candidates: Sequence[int]) -> list[int]:
        return [i for i in candidates if i not in roles.values()]

    def assign(role: str, candidates: Sequence[int]) -> None:
        if role not in roles and free(candidates):
            roles[role] = free(candidates)[0]

    for role in ("word", "sentence", "document", "pos", "chunk"):
        assign(role, columns_for(role, header))
    tagged = free(tag_columns(columns)) if width > 1 else []
    inner: list[int] = []
    if source.purpose is Purpose.PREDICTIONS and width > 1:
        assign("tag", [width - 1] if tag_columns(columns[-1:]) else tagged[-1:])
    if "tag" not in roles:
        named = free(columns_for("tag", header))
        assign("tag", [i for i in named if i in tagged] or named)
    if "tag" not in roles and tagged:
        roles["tag"], *inner = entity_columns(tagged, columns, source)
    if "tag" not in roles and source.needs_tags:
        raise source.error(_no_tags(rows[0][1], width), rows[0][0])
    assign("chunk", [i for i in tagged if holds_chunks(columns[i])])

    others = [i for i in free(range(width)) if i not in tagged]
    for i in others if "word" in roles else others[:-1]:
        if _counts_tokens(columns[i]):
            assign("token_number", [i])
        elif "word" in roles or not _names_groups(columns[i]):
            if "word" in roles:
                continue
            break
        else:
            assign("sentence" if "sentence" not in roles else "document", [i])
    if {"sentence", "document"} <= roles.keys() and not header:
        pair = (roles["document"], roles["sentence"])
        if "sentence" not in source.columns:
            roles["document"], roles["sentence"] = sorted(pair)
    assign("word", [i for i in others if any(columns[i])] + list(range(width)))
    if "word" not in roles:
        raise source.error("there is no column left for the words.", rows[0][0])
    after_word = [i for i in others if roles["word"] < i < roles.get("tag", width)]
    words = columns[roles["word"]]
    if not header:
        assign("pos", [i for i in after_word if _holds_pos(columns[i], words)])
    if "sentence" in roles and not any(columns[roles["sentence"]]):
        del roles["sentence"]
    return Layout(width, roles.pop("word"), roles.pop("tag", None), inner, **roles)


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(cells) for _, cells in rows)
    # Where many rows are a word alone, they have lost their tags.
    if len(widths) > 1 and 4 * (len(rows) - widths[1]) >= len(rows):
        del widths[1]
    return widths.most_common(1)[0][0]


def _chosen_roles(header: Sequence[str], width: int, source: Source) -> dict[str, int]:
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
    changes = sum(b not in ("", a) for a, b in pairwise(cells))
    return bool(ids) and has_digits and 3 * changes <= 2 * (len(cells) - 1) != 0


def _holds_pos(cells: Cells, words: Cells) -> bool:
    pairs = [
        (cell, word)
        for cell, word in zip(cells, words, strict=True)
        if cell[:1].isalpha() and cell not in PLACEHOLDERS
    ]
    like_pos = sum(cell[0].isupper() and cell != word for cell, word in pairs)
    return like_pos > 0.8 * len(pairs)
