"""From findings to the page."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from spacy_ga_ensemble.core.differences import KINDS
from spacy_ga_ensemble.reports.bootstrap import RESAMPLES, Estimate
from spacy_ga_ensemble.reports.confidence import calibration_error
from spacy_ga_ensemble.reports.findings import Findings
from spacy_ga_ensemble.reports.page import charts, heat_maps
from spacy_ga_ensemble.reports.page.excerpts import Errors, labels_of
from spacy_ga_ensemble.reports.page.geometry import Axis
from spacy_ga_ensemble.voting.tally import WeightedTally


def render_page(findings: Findings, name: str, source: str | None) -> bytes:
    """`name` is the ensemble's, and `source` the test set's."""
    estimates = [findings.overall, *(member.estimate for member in findings.members)]
    page = (
        _environment()
        .get_template("page.html")
        .render(
            name=name,
            source=source,
            findings=findings,
            resamples=RESAMPLES,
            is_stacker=not isinstance(findings.weights.tally, WeightedTally),
            calibration_error=calibration_error(findings.calibration),
            member_axis=Axis.around(
                "", (100 * x for e in estimates for x in e.interval())
            ),
            label_axis=Axis.around(
                "", (100 * x for e in findings.labels.values() for x in e.interval())
            ),
            depth_axis=Axis.around("", (0, 100)),
            weights_map=heat_maps.weights_map(findings),
            label_map=heat_maps.label_map(findings),
            agreement_map=heat_maps.agreement_map(findings),
            progress_chart=charts.progress_chart(findings),
            trade_off_chart=charts.trade_off_chart(findings),
            calibration_chart=charts.calibration_chart(findings),
            cost_chart=charts.cost_chart(findings),
            errors=Errors.of(findings),
            kinds=KINDS,
            lead=_lead,
            labels_of=labels_of,
        )
    )
    return page.encode(errors="replace")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("spacy_ga_ensemble.reports.page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=lambda rate: f"{100 * rate:.1f}",
        points=_points,
        number=lambda value: f"{value:,.10g}",
        count=lambda size, one, many="": (
            f"{size:,} {one if size == 1 else many or one + 's'}"
        ),
    )
    return environment


def _points(difference: float, decimals: int = 2) -> str:
    points = round(100 * difference, decimals)
    return (
        f"{points:+.{decimals}f}".replace("-", "−") if points else f"{0:.{decimals}f}"
    )


def _lead(first: Estimate, second: Estimate) -> str:
    """Of the F1s as the table rounds them, so that a reader can check it."""
    ahead, behind = (round(100 * each.score.f1, 1) for each in (first, second))
    return _points((ahead - behind) / 100, 1)
