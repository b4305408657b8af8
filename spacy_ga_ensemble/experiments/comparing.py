"""Scores every member and every way of combining them on one test set."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from spacy_ga_ensemble.core.scoring import Score, score
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.evolution.methods import METHODS, Combiner, Method
from spacy_ga_ensemble.experiments import curves
from spacy_ga_ensemble.experiments.refitting import Refitting
from spacy_ga_ensemble.experiments.rivals import Rival, StageProgress
from spacy_ga_ensemble.reports.anova import Anova, analyse
from spacy_ga_ensemble.reports.bootstrap import Bootstrap
from spacy_ga_ensemble.reports.cautions import cautions
from spacy_ga_ensemble.reports.comparison import Comparison, Point, Row
from spacy_ga_ensemble.voting.trial import Trial

Step = TypeVar("Step")


def compare_methods(
    combiner: Combiner,
    trial: Trial,
    *,
    refitting: Refitting | None,
    rivals: Sequence[Rival],
    training_curve: bool,
    runs: int,
    seed: int,
    progress: StageProgress,
) -> Comparison:
    """`rivals` and `training_curve` need `refitting`."""
    bootstrap = Bootstrap(trial, seed)
    spans = trial.mapped(combiner.voters)
    members = [
        Row(name, "member", name, bootstrap.estimate(spans[name]), held_out_f1=f1)
        for name, f1 in combiner.held_out_f1.items()
    ]
    methods = _method_rows(combiner, trial, bootstrap, runs, seed, progress)
    sizes = len(curves.ensemble_sizes(len(members)))
    points = curves.by_members(combiner, trial, bootstrap, seed)
    by_members = tuple(_counted(points, sizes, partial(progress, "Ensemble sizes")))

    notes = list(cautions(bootstrap, combiner.table))
    by_training: tuple[Point, ...] = ()
    if refitting is not None:
        ranked = refitting.ranked(combiner.held_out_f1)
        for rival in rivals:
            found, note = rival.run(refitting, ranked, seed, progress)
            estimate = bootstrap.estimate(found)
            methods.append(Row(rival.name, "refitted", rival.title, estimate))
            notes.append(note)
        if training_curve:
            steps = _counted(
                curves.by_training(combiner, refitting, trial, bootstrap, seed),
                len(curves.TRAINING_SHARES),
                partial(progress, "Training sizes"),
            )
            by_training = tuple({p.size: p for p in steps if p is not None}.values())

    saved = Row(
        "ensemble",
        "ensemble",
        "The ensemble as saved",
        bootstrap.estimate(trial.entities),
    )
    return Comparison(
        tuple(members),
        (*methods, saved),
        _analyses(members[0], methods),
        combiner.own_method.name,
        by_members,
        by_training,
        bootstrap.unit,
        bootstrap.unit_count,
        seed,
        tuple(notes),
    )


def _method_rows(
    combiner: Combiner,
    trial: Trial,
    bootstrap: Bootstrap,
    runs: int,
    seed: int,
    progress: StageProgress,
) -> list[Row]:
    fits = [
        (m, seed + run) for m in METHODS for run in range(runs if m.is_repeated else 1)
    ]
    fitted = _counted(combiner.fit_each(fits), len(fits), partial(progress, "Methods"))
    first: dict[Method, Spans] = {}
    scores: dict[Method, list[Score]] = {method: [] for method in METHODS}
    for (method, _), weights in zip(fits, fitted, strict=True):
        entities = weights.vote(trial.spans, trial.text)
        first.setdefault(method, entities)
        if method.is_repeated:
            scores[method].append(
                score(entities, trial.gold.entities, trial.gold.unknown)
            )
    return [
        Row(
            m.name,
            m.kind,
            m.title,
            bootstrap.estimate(first[m]),
            m.rule,
            tuple(scores[m]),
        )
        for m in METHODS
    ]


def _analyses(best_member: Row, methods: Sequence[Row]) -> dict[str, dict[str, Anova]]:
    rivals = {"best member": best_member.estimate.score}
    rivals |= {row.name: row.estimate.score for row in methods if row.kind != "ga"}
    return {row.name: analyse(row.runs, rivals) for row in methods if len(row.runs) > 1}


def _counted(
    steps: Iterable[Step], total: int, progress: Callable[[int, int], None]
) -> Iterator[Step]:
    progress(0, total)
    for done, step in enumerate(steps, 1):
        progress(done, total)
        yield step
