"""Tables of shaded cells: the weights, F1 by member and label, and agreement."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.reports.findings import Findings
from spacy_ga_ensemble.voting.stacking import STANCES, SpanStacker, TokenStacker
from spacy_ga_ensemble.voting.tally import SCORE_WEIGHT, Tally, WeightedTally

_SHADES = 8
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
    names = [m.name for m in findings.members if m.name in electorate.names]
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
    rows = {}
    for member in findings.members[: _MOST_SCORES // len(labels)]:
        spans = findings.member_spans[member.name]
        rows[member.name] = [
            Cell(
                f"{100 * estimate.score.f1:.1f}",
                round(_SHADES * estimate.score.f1**2),
                "{:.1%} to {:.1%}".format(*estimate.interval()),
            )
            if label in spans.labels
            else Cell()
            for label, estimate in findings.bootstrap.by_label(spans, labels).items()
        ]
    missing = len(findings.members) - len(rows), len(findings.labels) - len(labels)
    return HeatMap(labels, rows, _left_out(*missing))


def agreement_map(findings: Findings) -> HeatMap:
    """Columns go by number, as names would not fit."""
    names = findings.diversity.names[:_MOST_AGREEING]
    agreement = findings.diversity.agreement[: len(names), : len(names)]
    lowest = agreement.min()
    shades = 1 + (_SHADES - 1) * (agreement - lowest) / (1 - lowest or 1)
    rows = {
        f"{i + 1}. {name}": [
            Cell("") if i == j else Cell(f"{100 * value:.0f}", round(shades[i, j]))
            for j, value in enumerate(agreement[i].tolist())
        ]
        for i, name in enumerate(names)
    }
    columns = [str(i + 1) for i in range(len(names))]
    return HeatMap(columns, rows, _left_out(len(findings.members) - len(names)))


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
