"""Printing what a search for weights found."""

from typing import TYPE_CHECKING, Literal

from wasabi import table

if TYPE_CHECKING:
    from spacy_ga_ensemble.evolution.result import SearchResult

_FRONT_POINTS_SHOWN = 10


def print_search(result: "SearchResult") -> None:
    """Held-out scores of each member and strategy, and what was kept."""
    measure = f"F{result.beta:g}"
    header = ["Held out", "", "P", "R", measure]
    if result.dev_members:
        header.append(f"Dev {measure}")
    rows = []
    for scores, on_dev in (
        (result.members, result.dev_members),
        (result.strategies, result.dev_strategies),
    ):
        for name, score in scores.items():
            rates = [score.precision, score.recall, score.f_beta(result.beta)]
            rates += [on_dev[name].f_beta(result.beta)] if on_dev else []
            if scores is result.members:
                kind = "member"
            else:
                kind = "strategy" if name == result.strategy else "baseline"
            rows.append([name, kind, *(f"{100 * rate:.2f}" for rate in rates)])
    aligns: list[Literal["l", "r"]] = ["l", "l", "r", "r", "r", "r"]
    print(
        table(
            rows,
            header=header,
            divider=True,
            aligns=aligns[: len(header)],
            max_col=1000,
        )
    )
    if result.front:
        step = -(-len(result.front) // _FRONT_POINTS_SHOWN)
        points = [f"{100 * p:.1f}/{100 * r:.1f}" for p, r in result.front[::step]]
        print(f"Precision/recall front, on the whole table: {', '.join(points)}")
    if result.pruned:
        print(f"Pruned, as they add nothing: {', '.join(result.pruned)}.")
    print(result.reason)
