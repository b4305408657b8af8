"""The page's four charts. Each is None where there is nothing to draw."""

import numpy as np

from spacy_ga_ensemble.core.scoring import Score
from spacy_ga_ensemble.reports.confidence import scores_by_threshold
from spacy_ga_ensemble.reports.findings import Findings
from spacy_ga_ensemble.reports.page.geometry import Axis, Chart, Dot, Line

_NAMED_MEMBERS = 10
_MOST_RUNS = 20
_MOST_POINTS = 200
_MARKED_THRESHOLDS = (0.3, 0.5, 0.7, 0.9)
# Dots farther than this below the ensemble would squeeze the rest into a corner.
_FARTHEST = 0.3


def progress_chart(findings: Findings) -> Chart | None:
    histories = findings.search.history[:_MOST_RUNS] if findings.search else ()
    if not histories or not all(histories):
        return None
    length = min(map(len, histories))
    shown = np.unique(np.linspace(0, length - 1, _MOST_POINTS).astype(int))
    runs = 100 * np.array([history[:length] for history in histories])[:, shown]
    lines = [Line(list(zip(shown, run, strict=True)), "faint") for run in runs]
    lines.append(Line(list(zip(shown, runs.mean(axis=0), strict=True))))
    x = Axis.around("Generation", [0, length - 1], least_span=6)
    return Chart(x, Axis.around("Best score (%)", runs.ravel(), 0.3), lines)


def trade_off_chart(findings: Findings) -> Chart | None:
    trial, candidates = findings.trial, findings.candidates
    if candidates.scores is None or not len(candidates):
        return None
    own = findings.overall.score
    dots = [_score_dot(own, "ensemble", "ensemble", "main")]
    marked = scores_by_threshold(trial, candidates, np.array(_MARKED_THRESHOLDS))
    for score, threshold in dict(zip(marked, _MARKED_THRESHOLDS, strict=True)).items():
        if score.predicted and own.recall - score.recall <= _FARTHEST:
            dots.append(
                _score_dot(score, f"threshold {threshold}", f"{threshold}", "mark")
            )
    for rank, member in enumerate(findings.ranked):
        score, name = member.estimate.score, member.name
        if own.f1 - score.f1 <= _FARTHEST:
            dots.append(
                _score_dot(score, name, name * (rank < _NAMED_MEMBERS), "member")
            )
    shares = np.linspace(0, 1, _MOST_POINTS)
    thresholds = np.unique(np.quantile(candidates.scores, shares, method="lower"))
    scores = scores_by_threshold(trial, candidates, thresholds.astype(float))
    curve = [(100 * s.recall, 100 * s.precision) for s in scores if s.predicted]
    recalls = [*(dot.x for dot in dots), *(recall for recall, _ in curve[:1])]
    x = Axis.around("Recall (%)", _padded(recalls))
    y = Axis.around("Precision (%)", _padded([dot.y for dot in dots]))
    seen = [(recall, p) for recall, p in curve if x.holds(recall) and y.holds(p)]
    return Chart(x, y, [Line(seen)], dots)


def calibration_chart(findings: Findings) -> Chart | None:
    if not findings.calibration:
        return None
    dots = [
        Dot(
            100 * each.confidence,
            100 * each.accuracy,
            f"{each.count:,} entities: confidence {each.confidence:.1%}, "
            f"correct {each.accuracy:.1%}",
            f"{each.count:,}",
            "main",
            (100 * each.interval[0], 100 * each.interval[1]),
        )
        for each in findings.calibration
    ]
    x, y = (Axis.around(title, [0, 100]) for title in ("Confidence (%)", "Correct (%)"))
    return Chart(x, y, [Line([(0, 0), (100, 100)], "guide")], dots)


def cost_chart(findings: Findings) -> Chart | None:
    """Members without a time, such as files of output, have no place in it."""
    tokens = len(findings.trial.text)
    timed = [(m, m.addition) for m in findings.ranked if m.seconds and m.addition]
    timed.sort(key=lambda pair: -abs(pair[1].value))
    dots = []
    for rank, (member, addition) in enumerate(timed):
        cost, (low, high) = member.seconds / tokens * 1e6, addition.interval
        hint = f"{member.name}: {100 * addition.value:+.2f} F1 for {cost:,.1f} s"
        is_named = rank < _NAMED_MEMBERS
        interval = (100 * low, 100 * high) if is_named else None
        dots.append(
            Dot(
                cost,
                100 * addition.value,
                hint,
                member.name * is_named,
                "main",
                interval,
            )
        )
    if not dots:
        return None
    title, costs = "CPU seconds to tag a million tokens", [dot.x for dot in dots]
    x = Axis.around(title, [0, *costs], least_span=0.01)
    if max(costs) > 20 * min(costs):
        x = Axis.logarithmic(title, costs)
    ends = [end for dot in dots for end in (dot.y, *(dot.interval or ()))]
    y = Axis.around("F1 lost without it", [0, *ends], least_span=0.1)
    return Chart(x, y, [Line([(x.ticks[0], 0), (x.ticks[-1], 0)], "guide")], dots)


def _score_dot(score: Score, hint: str, name: str, style: str) -> Dot:
    hint = f"{hint}: precision {score.precision:.1%}, recall {score.recall:.1%}"
    return Dot(100 * score.recall, 100 * score.precision, hint, name, style)


def _padded(percentages: list[float]) -> list[float]:
    return [max(min(percentages) - 2, 0), min(max(percentages) + 1, 100)]
