"""Which mark separates the cells of a table saved as text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence, Sized

DELIMITERS = "\t;,|"
# The first line that some programs write for Excel.
EXCEL_HINT = re.compile(rf'"?sep=([{DELIMITERS}])"?[{DELIMITERS}]*', re.I)

_QUOTED_CELL = re.compile(
    rf'(?<![^{DELIMITERS}\n ])"(?:[^"]|"")*+"(?![^{DELIMITERS}\n ])'
)


def find_delimiter(lines: Sequence[str], share: float = 0.5) -> str | None:
    """The mark that splits the first lines of a table most evenly.

    It must be in more than `share` of the filled lines, or the result is None.
    """
    filled = [line.rstrip("\r\n") for line in lines if line.strip()]
    if filled and (hint := EXCEL_HINT.fullmatch(filled[0])):
        return hint[1]
    rows = _QUOTED_CELL.sub("x", "\n".join(filled)).split("\n")
    if 2 * sum("\t" in row.strip(" ") for row in rows) > len(rows):
        return "\t"
    best = max(DELIMITERS[1:], key=lambda m: regularity(row.split(m) for row in rows))
    return best if sum(best in row for row in rows) > share * len(rows) else None


def regularity(rows: Iterable[Sized]) -> int:
    """How many rows have the commonest number of cells, if that is more than one."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values(), default=0)
