"""The result of `compare`, and its JSON."""

from dataclasses import asdict, dataclass

from spacy_ga_ensemble.core.scoring import Score
from spacy_ga_ensemble.core.storage import State, StoredFormat
from spacy_ga_ensemble.reports.anova import EXPLANATION, Anova
from spacy_ga_ensemble.reports.bootstrap import (
    LEVEL,
    MEASURES,
    RESAMPLES,
    Estimate,
)

_FORMAT = StoredFormat("comparison", 1)


@dataclass(frozen=True, eq=False)
class Point:
    size: int  # members, or training tokens
    estimate: Estimate
    best_member: Estimate  # chosen on held-out text


@dataclass(frozen=True, eq=False)
class Row:
    name: str
    kind: str  # member, baseline, stacking, ga, refitted or ensemble
    title: str
    estimate: Estimate
    rule: str | None = None
    runs: tuple[Score, ...] = ()  # of a repeated GA; `estimate` is the first
    held_out_f1: float | None = None  # of a member


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every choice in it was made on held-out text; the test set only scores."""

    members: tuple[Row, ...]  # by held-out F1, best first
    methods: tuple[Row, ...]  # the saved ensemble comes last
    anova: dict[str, dict[str, Anova]]  # by GA and measure
    curve_method: str
    by_members: tuple[Point, ...]
    by_training: tuple[Point, ...]
    unit: str  # what the bootstrap resamples
    unit_count: int
    seed: int
    notes: tuple[str, ...]

    @property
    def rows(self) -> tuple[Row, ...]:
        return self.members + self.methods

    @property
    def best_member(self) -> Row:
        return self.members[0]

    @property
    def best_member_on_test(self) -> Row:
        """Hindsight: nobody could have chosen it without the test set."""
        return max(self.members, key=lambda row: row.estimate.score.f1)

    @property
    def ensemble(self) -> Row:
        return self.methods[-1]

    def to_json(self) -> State:
        analyses = {
            name: {measure: asdict(each) for measure, each in by_measure.items()}
            for name, by_measure in self.anova.items()
        }
        return _FORMAT.header() | {
            "seed": self.seed,
            "best_member": self.best_member.name,
            "best_member_on_test": self.best_member_on_test.name,
            "members": {row.name: self._row_json(row) for row in self.members},
            "methods": {row.name: self._row_json(row) for row in self.methods},
            "bootstrap": {
                "unit": self.unit,
                "units": self.unit_count,
                "resamples": RESAMPLES,
                "level": LEVEL,
            },
            "anova": {"explanation": EXPLANATION, "methods": analyses},
            "curves": {
                "method": self.curve_method,
                "ensemble_size": [_point_json(p, "members") for p in self.by_members],
                "training_size": [_point_json(p, "tokens") for p in self.by_training],
            },
            "notes": list(self.notes),
        }

    def _row_json(self, row: Row) -> State:
        optional = {
            "rule": row.rule,
            "held_out_f1": row.held_out_f1,
            "runs": [_rates(run) for run in row.runs] or None,
        }
        return {
            "kind": row.kind,
            "title": row.title,
            **_estimate_json(row.estimate),
            "against_best_member": asdict(
                row.estimate.minus(self.best_member.estimate)
            ),
            "against_ensemble": asdict(row.estimate.minus(self.ensemble.estimate)),
            **{key: value for key, value in optional.items() if value is not None},
        }


def _rates(score: Score) -> State:
    return {measure: getattr(score, measure) for measure in MEASURES}


def _estimate_json(estimate: Estimate) -> State:
    intervals = {measure: estimate.interval(measure) for measure in MEASURES}
    return {**_rates(estimate.score), **asdict(estimate.score), "intervals": intervals}


def _point_json(point: Point, size: str) -> State:
    best = _rates(point.best_member.score)
    return {size: point.size, **_estimate_json(point.estimate), "best_member": best}
