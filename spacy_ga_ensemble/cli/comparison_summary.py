"""Printing a comparison."""

import textwrap
from collections.abc import Sequence
from functools import partial

from spacy_ga_ensemble.cli.tables import percentages, print_table
from spacy_ga_ensemble.reports.anova import EXPLANATION
from spacy_ga_ensemble.reports.bootstrap import RESAMPLES, Estimate
from spacy_ga_ensemble.reports.comparison import Comparison, Point, Row

_RATES = ("Precision", "Recall", "F1", "95% interval")
_print_table = partial(print_table, spacing=2)


def print_comparison(comparison: Comparison) -> None:
    _print_rows(comparison)
    for row in comparison.methods:
        if row.name in comparison.anova:
            _print_anova(comparison, row)
    if comparison.anova:
        _say(EXPLANATION)
    method = comparison.curve_method
    _print_curve(f"By ensemble size ({method})", "Members", comparison.by_members)
    _print_curve(f"By training size ({method})", "Tokens", comparison.by_training)
    for note in comparison.notes:
        _say(note)


def _print_rows(comparison: Comparison) -> None:
    best = comparison.best_member
    rows = []
    for row in comparison.rows:
        gap = row.estimate.minus(best.estimate)
        low, high = (f"{100 * end:+.2f}" for end in gap.interval)
        against = (
            f"{100 * gap.value:+.2f} [{low}, {high}] {'*' if gap.is_clear else ' '}"
        )
        if row is best:
            against = "the best member  "
        rule = "member" if row.kind == "member" else row.rule or ""
        rows.append([row.title, rule, *_rates(row.estimate), against])
    _print_table(
        ["Test set", "Rule", *_RATES, "F1 against best member"], rows, words=(0, 1)
    )
    hindsight = comparison.best_member_on_test
    _say(
        f"The best member, {best.name}, was chosen on held-out text."
        + (f" On the test set itself it is {hindsight.name}." * (hindsight is not best))
        + f" Intervals come from {RESAMPLES:,} paired bootstrap resamples of "
        f"{comparison.unit_count:,} {comparison.unit}; * marks one that excludes 0. "
        "A GA's row is its first run."
    )


def _print_anova(comparison: Comparison, row: Row) -> None:
    by_measure = comparison.anova[row.name]
    anova, scores = by_measure["f1"], [100 * run.f1 for run in row.runs]
    overall = "every run scored the same, so there is no variance to test against"
    if anova.f is not None:
        overall = f"F = {anova.f:,.1f}, p = {_p(anova.p)}"
    print()
    _say(
        f"ANOVA of {row.title} ({row.rule}) over {len(scores)} runs: mean F1 "
        f"{100 * anova.mean:.2f}, standard deviation {100 * anova.deviation:.2f}, from "
        f"{min(scores):.2f} to {max(scores):.2f}; {overall}."
    )
    titles = {
        r.name: f"{r.title} ({r.rule})" if r.rule else r.title
        for r in comparison.methods
    }
    rows = [
        [
            titles.get(name, name.capitalize()),
            f"{100 * gap.difference:+.2f} +/- {100 * gap.standard_error:.2f}",
            *(_p(by_measure[m].rivals[name].p) for m in ("f1", "precision", "recall")),
        ]
        for name, gap in anova.rivals.items()
    ]
    _print_table(
        ["Against", "Mean F1 difference", "p", "p, precision", "p, recall"], rows
    )


def _print_curve(title: str, size: str, points: Sequence[Point]) -> None:
    if points:
        print(f"\n{title}")
        rows = [
            [f"{p.size:,}", *_rates(p.estimate), f"{100 * p.best_member.score.f1:.2f}"]
            for p in points
        ]
        _print_table([size, *_RATES, "Best member's F1"], rows, words=())


def _rates(estimate: Estimate) -> list[str]:
    score, (low, high) = estimate.score, estimate.interval()
    rates = percentages(score.precision, score.recall, score.f1)
    return [*rates, f"[{100 * low:.2f}, {100 * high:.2f}]"]


def _p(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2g}" if value else "<1e-300"


def _say(text: str) -> None:
    print(textwrap.fill(text, 88, break_on_hyphens=False, break_long_words=False))
