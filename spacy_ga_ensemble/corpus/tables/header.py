"""Finding a table's header, and what its names mean."""

import re
from collections.abc import Sequence

from spacy_ga_ensemble.corpus.repairs import RepairKind, quoted
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tables.rows import Row, holds_token
from spacy_ga_ensemble.corpus.tag_spelling import is_number, looks_like_tag

TITLE = RepairKind("line above the header", "skipped", fails_strict=False)
GUESSED_HEADER = RepairKind("first row with no tag", "read as the header")

# For each role, its usual names with the likeliest first.
_NAMES = {
    "word": "word words token tokens form orth text sentence",
    "tag": "ner nertag nertags ne netag netags nelabel nerlabel nerlabels namedentity "
    "entity entities entitytag entitytype ent iob iob2 bio biotag iobtag "
    "label labels tag tags class gold prediction predicted pred",
    "pos": "pos postag postags xpos upos",
    "chunk": "chunk chunks chunktag chunktags",
    "sentence": "sentenceid sentid sentenceidx sentenceindex sentenceno "
    "sentencenumber sentencenum sentence sent sid",
    "document": "documentid docid document doc",
}
_SEARCHED_ROWS = 20


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def column_named(name: str, header: Sequence[str]) -> int | None:
    if name in header:
        return header.index(name)
    plain = [plain_name(cell) for cell in header]
    return plain.index(plain_name(name)) if plain_name(name) in plain else None


def columns_for(role: str, header: Sequence[str]) -> list[int]:
    """The columns whose names suit a role, with the likeliest first."""
    plain = [plain_name(cell) for cell in header]
    return [plain.index(name) for name in _NAMES[role].split() if name in plain]


def chosen_column(
    role: str, header: Sequence[str], width: int, source: SourceFile
) -> int:
    """The column that the user chose for a role."""
    column = str(source.columns[role])
    option = f"--{role}-column {column}"
    if is_number(column):
        if not 1 <= abs(int(column)) <= width:
            raise source.error(f"{option} is not among the columns, 1 to {width}.")
        return int(column) - 1 if int(column) > 0 else width + int(column)
    found = column_named(column, header)
    if found is None:
        names = f"are {quoted(list(header))}" if header else "have no such header"
        raise source.error(f"{option} names no column. The columns {names}.")
    return found


def report_title(rows: Sequence[Row], header_line: int, source: SourceFile) -> None:
    for line, cells in rows:
        if line < header_line and holds_token(cells):
            source.repair(TITLE, line, quoted(" ".join(cells)))


def find_header(rows: Sequence[Row], source: SourceFile) -> Row | None:
    """The row near the top that names the columns. A title may stand above it."""
    asked = [str(name) for name in source.columns.values() if not is_number(str(name))]
    filled = [row for row in rows[: 5 * _SEARCHED_ROWS] if row[1]][:_SEARCHED_ROWS]
    for position, (line, cells) in enumerate(filled):
        if asked and all(column_named(name, cells) is not None for name in asked):
            return line, cells
        names_words = bool(columns_for("word", cells))
        if names_words and columns_for("tag", cells) and _fits(cells, filled):
            return line, cells
        if position == 0 and names_words and not source.needs_tags:
            others = ("pos", "sentence", "document")
            in_table = source.suffix in (".csv", ".tsv") and len(cells) == 1
            if in_table or (cells[1:] and any(columns_for(r, cells) for r in others)):
                return line, cells
    return None


def guess_header(rows: Sequence[Row], source: SourceFile) -> Row | None:
    """In a spreadsheet, a row of unknown names just above the first tagged row."""
    filled = [row for row in rows if holds_token(row[1])]
    tagged = (i for i, row in enumerate(filled) if any(map(looks_like_tag, row[1])))
    first = next(tagged, 0)
    if source.suffix not in (".csv", ".tsv") or not 0 < first < _SEARCHED_ROWS:
        return None
    (line, names), cells = filled[first - 1], filled[first][1]
    below = {row[-1] for _, row in filled[first:]}
    has_prefixes = any(len(tag) > 2 and looks_like_tag(tag) for tag in below)
    is_name = names[-1][0].isalpha() and not any(names[-1] in tag for tag in below)
    if len(names) != len(cells) or not has_prefixes or not is_name:
        return None
    source.repair(GUESSED_HEADER, line, quoted(" ".join(names)))
    return line, names


def _fits(header: Sequence[str], rows: Sequence[Row]) -> bool:
    """False for a comment or a token's row that happens to hold such names."""
    if "O" in header:
        return False
    return header[0] != "#" or any(len(cells) == len(header) for _, cells in rows[-1:])
