"""Tables and numbers, as every command prints them."""

from collections.abc import Iterable, Sequence
from typing import Any

from wasabi import table

from spacy_ga_ensemble.core.errors import printable


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    words: Sequence[int] = (0,),
    spacing: int = 3,
) -> None:
    """words: the columns that are set to the left. Numbers are set to the right."""
    aligns: Any = ["l" if i in words else "r" for i in range(len(header))]
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    print(
        table(cells, header, divider=True, aligns=aligns, max_col=1000, spacing=spacing)
    )


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def percentages(*rates: float) -> list[str]:
    return [f"{100 * rate:.2f}" for rate in rates]
