"""`compare`: every member and way of combining them, scored on one test set.

Every choice is made on the saved vote table, so the test set only scores.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace

from spacy_ga_ensemble.analysis import refitting
from spacy_ga_ensemble.analysis.refitting import counted
from spacy_ga_ensemble.analysis.statistics import (
    Comparison,
    Point,
    Row,
    analyse,
    cautions,
)
from spacy_ga_ensemble.core.errors import EnsembleError, check_count, option, spelled
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.core.parallel import local_cores
from spacy_ga_ensemble.core.scoring import score
from spacy_ga_ensemble.corpus.corpus import Corpus
from spacy_ga_ensemble.corpus.reading import CorpusOptions
from spacy_ga_ensemble.pipeline.dense import keeping_states
from spacy_ga_ensemble.pipeline.inputs import CorpusArgument, docs_of
from spacy_ga_ensemble.training.combining import Systems
from spacy_ga_ensemble.training.ensemble import Ensemble
from spacy_ga_ensemble.training.run import Progress, Run, silent
from spacy_ga_ensemble.voting.bootstrap import Bootstrap
from spacy_ga_ensemble.voting.label_maps import gold_labels
from spacy_ga_ensemble.voting.strategies import METHODS, Combiner, Method
from spacy_ga_ensemble.voting.table import VoteTable

MAX_RUNS = 1000
# Unasked, ECOC runs while its taggers see no more training tokens than this in all.
_UNASKED_ECOC_TOKENS = 2_000_000
_ENSEMBLE_SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 20, 40, 80, 160, 400)
# The paper's rivals that need new taggers, and not just the vote table.
_RIVALS = {
    "ecoc": ("ECOC", refitting.ecoc),
    "qbc": ("Query by committee", refitting.committee_choice),
    "select_features": ("GA feature selection", refitting.feature_selection),
}


def compare(
    ensemble: PathArgument,
    test: CorpusArgument,
    systems: Systems | None = None,
    *,
    train: CorpusArgument | None = None,
    runs: int = 10,
    ecoc: bool | None = None,
    qbc: bool = False,
    select_features: bool = False,
    training_curve: bool = False,
    seed: int = 0,
    jobs: int | None = 1,
    scheduler: str | None = None,
    work_dir: PathArgument | None = None,
    options: CorpusOptions | None = None,
    progress: Progress = silent,
    on_read: Callable[[Corpus], None] | None = None,
) -> Comparison:
    """Fit each method on the saved vote table, and score it on `test`.

    ensemble: a pipeline's folder, or a weights file from `combine`.
    systems: with a weights file, each system's output on the test text.
    The other arguments are the options of the `compare` command.

    Returns a row of scores for each member and method, and the curves.
    """
    options = options or CorpusOptions()
    check_count("runs", runs, 1, MAX_RUNS)
    check_count("seed", seed, 0)
    saved = Ensemble.open(ensemble, work_dir)
    saved.check_flat("compare", options)
    wanted = {
        "ecoc": ecoc,
        "qbc": qbc,
        "select_features": select_features,
        "training_curve": training_curve,
    }
    obstacle = refitting.obstacle(saved, has_corpus=train is not None)
    if obstacle and (asked := next(filter(wanted.get, wanted), None)):
        raise EnsembleError(f"{option(asked, True)} cannot run: {obstacle}.")
    if ecoc and saved.table is not None:
        refitting.check_ecoc_labels(_label_count(saved.table))
    docs = None
    if train is not None:
        if saved.nlp is None:
            raise EnsembleError(
                f"{option('train')} goes with a pipeline, and not with a weights file."
            )
        docs = docs_of(train, options, saved.nlp, on_read)
        if ecoc:
            labels = {span.label for doc in docs for span in doc.ents}
            refitting.check_ecoc_labels(len(labels))
    elif saved.table is None:
        advice = f"Give the training corpus as {option('train')} to make one."
        raise saved.missing_table(
            advice if saved.nlp else "`combine` with gold makes one."
        )

    run = Run(seed, saved.work, progress, jobs, scheduler)
    with run.workers(), ExitStack() as stack:
        if saved.nlp is not None:
            stack.enter_context(
                keeping_states(saved.nlp, saved.work, local_cores(), progress)
            )
        trial = saved.try_on(test, systems or {}, options, on_read)
        table = saved.table or refitting.cross_validated_table(saved, docs or [], run)
        notes = []
        if absent := ", ".join(n for n in table.names if n not in trial.spans):
            notes.append(f"Left out, with no output on the test set: {absent}.")
            present = tuple(m for m in table.members if m.name in trial.spans)
            table = replace(table, members=present)
        if ecoc is None:
            reason = obstacle or _ecoc_obstacle(saved, table)
            notes += [spelled(f"ECOC was left out: {reason}.")] if reason else []
            wanted["ecoc"] = reason is None
        if any(wanted.values()) and table.dev_fold is not None:
            notes.append("Whatever trains members again leaves out the dev set.")
        combiner, bootstrap = Combiner(table, saved.settings), Bootstrap(trial, seed)
        notes += cautions(bootstrap, table)
        inputs = None
        if any(wanted.values()):
            inputs = refitting.Refitting(saved, combiner, docs, trial.text)
        methods = _method_rows(combiner, bootstrap, runs, run)
        by_size = tuple(_by_members(combiner, bootstrap, run))
        for name, (title, rival) in _RIVALS.items():
            if inputs and wanted[name]:
                found, note = rival(inputs, replace(run))  # with a cache of its own
                estimate = bootstrap.estimate(found)
                methods.append(Row(name.replace("_", "-"), "refitted", title, estimate))
                notes.append(note)
        curve: dict[int, Point] = {}
        if inputs and training_curve:
            points = refitting.by_training(inputs, combiner, bootstrap, run)
            curve = {point.size: point for point in points}

    spans = trial.mapped(combiner.voters)
    members = tuple(
        Row(name, "member", name, bootstrap.estimate(spans[name]), held_out_f1=f1)
        for name, f1 in combiner.held_out_f1.items()
    )
    own = bootstrap.estimate(trial.entities)
    rivals = {"best member": members[0].estimate.score}
    rivals |= {row.name: row.estimate.score for row in methods if row.kind != "ga"}
    return Comparison(
        members,
        (*methods, Row("ensemble", "ensemble", "The ensemble as saved", own)),
        {row.name: analyse(row.runs, rivals) for row in methods if len(row.runs) > 1},
        combiner.own_method.name,
        by_size,
        tuple(curve.values()),
        bootstrap.unit,
        bootstrap.unit_count,
        seed,
        tuple(notes),
    )


def _method_rows(
    combiner: Combiner, bootstrap: Bootstrap, runs: int, run: Run
) -> list[Row]:
    """A method with randomness is fitted `runs` times, and its row shows the first."""
    fits = [
        (m, run.seed + i) for m in METHODS for i in range(runs if m.is_repeated else 1)
    ]
    fitted = counted(combiner.fit_each(fits), len(fits), "Methods", run)
    rows: dict[Method, Row] = {}
    trial = bootstrap.trial
    for (m, _), weights in zip(fits, fitted, strict=True):
        found = weights.vote(trial.spans, trial.text)
        if m not in rows:
            rows[m] = Row(m.name, m.kind, m.title, bootstrap.estimate(found), m.rule)
        if m.is_repeated:
            scored = score(found, trial.gold.entities, trial.gold.unknown)
            rows[m] = replace(rows[m], runs=(*rows[m].runs, scored))
    return list(rows.values())


def _by_members(combiner: Combiner, bootstrap: Bootstrap, run: Run) -> Iterator[Point]:
    """Test scores as members join, in the order of their held-out F1."""
    ranked, trial = list(combiner.held_out_f1), bootstrap.trial
    best = bootstrap.estimate(trial.mapped(combiner.voters)[ranked[0]])
    sizes = [*(size for size in _ENSEMBLE_SIZES if size < len(ranked)), len(ranked)]
    for size in counted(sizes, len(sizes), "Ensemble sizes", run):
        members = tuple(m for m in combiner.table.members if m.name in ranked[:size])
        fewer = combiner.of(replace(combiner.table, members=members))
        weights = fewer.fit(combiner.own_method, run.seed)
        yield Point(
            size, bootstrap.estimate(weights.vote(trial.spans, trial.text)), best
        )


def _label_count(table: VoteTable) -> int:
    return len(gold_labels(table.select(~table.dev_sentences)))


def _ecoc_obstacle(saved: Ensemble, table: VoteTable) -> str | None:
    labels = _label_count(table)
    if labels > (most := refitting.MAX_ECOC_LABELS):
        return f"its limit is {most} labels, and this corpus has {labels}"
    learners = {type(member.learner) for member in refitting.quick_members(saved)}
    taggers = len(learners) * refitting.ecoc_columns(labels)
    if taggers * len(table.corpus.text) > _UNASKED_ECOC_TOKENS:
        advice = f"Give {option('ecoc', True)} to wait for them"
        return f"it would train {taggers} taggers. {advice}"
    return None
