"""Printing what a search for weights found."""

from typing import TYPE_CHECKING

from spacy_ga_ensemble.cli.tables import percentages, print_table

if TYPE_CHECKING:
    from spacy_ga_ensemble.core.scoring import Score
    from spacy_ga_ensemble.evolution.result import SearchResult

_FRONT_POINTS_SHOWN = 10


def print_search(result: "SearchResult") -> None:
    """Held-out scores of each member and strategy, and what was kept."""
    if result.estimates:
        _print_estimates(result)
    if result.estimates or not result.members:
        print(result.reason)
        return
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
            rows.append([name, kind, *percentages(*rates)])
    print_table(header, rows, words=(0, 1))
    if result.front:
        step = -(-len(result.front) // _FRONT_POINTS_SHOWN)
        points = [f"{100 * p:.1f}/{100 * r:.1f}" for p, r in result.front[::step]]
        print(f"Precision/recall front, on the whole table: {', '.join(points)}")
    if result.pruned:
        print(f"Pruned, as they add nothing: {', '.join(result.pruned)}.")
    print(result.reason)


def _print_estimates(result: "SearchResult") -> None:
    rows = []
    for name, overall in result.members.items():
        by_label = result.estimates[name]
        scores = {"all": overall, **(by_label if len(by_label) > 1 else {})}
        rows += [
            (name * (i == 0), label, f"{s.predicted:,}", *_rates(s))
            for i, (label, s) in enumerate(scores.items())
        ]
    header = ("Member", "Label", "Entities", "Estimated precision", "Estimated recall")
    print_table(header, rows, words=(0, 1))


def _rates(score: "Score") -> list[str]:
    """Whole points, as estimates are no finer."""
    precision = f"{100 * score.precision:.0f}" if score.predicted else "-"
    return [precision, f"{100 * score.recall:.0f}"]
