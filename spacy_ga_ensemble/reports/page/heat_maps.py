"""Tables of shaded cells: the weights, F1 by member and label, and agreement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.reports.findings import Findings
from spacy_ga_ensemble.voting.stacking import STANCES, SpanStacker, TokenStacker
from spacy_ga_ensemble.voting.tally import SCORE_WEIGHT, Tally, WeightedTally

_SHADES = 8
_PALEST_SHARE = 0.15
_LEAST_RANGE = 0.1
_MOST_WEIGHTS = 21_000
_MOST_SCORES = 3_000
_MOST_LABELS = 60
_MOST_AGREEING = 24
_NARROW_COLUMNS = 7


class Cell(NamedTuple):
    text: str = "–"
    shade: int = 0  # up to `_SHADES`; below 0 for a negative value
    hint: str = ""


@dataclass(frozen=True)
class HeatMap:
    columns: Sequence[str]
    rows: dict[str, list[Cell]]
    left_out: str = ""

    @property
    def is_wide(self) -> bool:
        return len(self.columns) > _NARROW_COLUMNS


def weights_map(findings: Findings) -> HeatMap:
    electorate = findings.weights.electorate
    values = _weights(findings.weights.tally)
    columns = [*electorate.classes, OUTSIDE][: values.shape[1]]
    knows = np.column_stack([electorate.knows, np.ones(len(values), dtype=bool)])
    largest = np.abs(values * knows[:, : len(columns)]).max(initial=0) or 1.0
    names = [m.name for m in findings.ranked if m.name in electorate.names]
    rows = {}
    for name in names[: _MOST_WEIGHTS // max(len(columns), 1)]:
        own = electorate.names.index(name)
        rows[name] = [
            Cell(f"{value:.2f}", round(_SHADES * value / largest)) if known else Cell()
            for value, known in zip(values[own].tolist(), knows[own], strict=False)
        ]
    return HeatMap(columns, rows, _left_out(members=len(names) - len(rows)))


def label_map(findings: Findings) -> HeatMap:
    labels = list(findings.labels)[:_MOST_LABELS]
    members = findings.ranked[: _MOST_SCORES // len(labels)]
    scores = {}
    for member in members:
        spans = findings.member_spans[member.name]
        known = [label for label in labels if label in spans.labels]
        for label, estimate in findings.bootstrap.by_label(spans, known).items():
            scores[member.name, label] = estimate.score.f1, estimate.interval()
    shade = _shading([f1 for f1, _ in scores.values()])
    cells = {
        place: Cell(
            f"{100 * f1:.1f}", shade(f1), f"{100 * low:.1f} to {100 * high:.1f}"
        )
        for place, (f1, (low, high)) in scores.items()
    }
    rows = {m.name: [cells.get((m.name, x), Cell()) for x in labels] for m in members}
    missing = len(findings.ranked) - len(rows), len(findings.labels) - len(labels)
    return HeatMap(labels, rows, _left_out(*missing))


def agreement_map(findings: Findings) -> HeatMap:
    """Columns go by number, as names would not fit."""
    names = findings.diversity.names[:_MOST_AGREEING]
    agreement = findings.diversity.agreement[: len(names), : len(names)]
    shade = _shading(agreement[np.triu_indices(len(names), 1)].tolist(), 1.0)
    rows = {
        # The mark keeps the number on the left of a right-to-left name.
        f"\N{LEFT-TO-RIGHT MARK}{i + 1}. {name}": [
            Cell("") if i == j else Cell(f"{100 * value:.0f}", shade(value))
            for j, value in enumerate(agreement[i].tolist())
        ]
        for i, name in enumerate(names)
    }
    columns = [str(i + 1) for i in range(len(names))]
    return HeatMap(columns, rows, _left_out(len(findings.ranked) - len(names)))


def _shading(rates: list[float], least_high: float = 0.0) -> Callable[[float], int]:
    """Spreads the shades over the rates, so that one outlier does not use them up."""
    high = max([*rates, least_high])
    low = min(np.quantile(rates or [0.0], _PALEST_SHARE), high - _LEAST_RANGE)
    return lambda rate: round(np.interp(rate, [low, high], [1, _SHADES]))


def _weights(tally: Tally) -> Doubles:
    """(members, classes), and a last column for `O` unless the tally is a stacker."""
    if isinstance(tally, WeightedTally):
        return tally.genes[:, :SCORE_WEIGHT]
    if isinstance(tally, SpanStacker):
        return tally.coefficients[..., STANCES.index("for")]
    assert isinstance(tally, TokenStacker)
    return tally.coefficients.diagonal(axis1=1, axis2=2) - tally.coefficients[:, -1]


def _left_out(members: int, labels: int = 0) -> str:
    parts = [f"the {members:,} weakest members"] * bool(members)
    return " and ".join(parts + [f"the {labels:,} rarest labels"] * bool(labels))
