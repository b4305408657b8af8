"""Every member and every way of combining them, scored on one test set."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from spacy_ga_ensemble.api.inputs import CorpusArgument, docs_of
from spacy_ga_ensemble.api.retraining import (
    cross_validated_table,
    own_members,
    refitting_obstacle,
    refitting_of,
)
from spacy_ga_ensemble.api.saved_ensemble import SavedEnsemble
from spacy_ga_ensemble.api.systems import Systems
from spacy_ga_ensemble.components.encoder import keeping_states
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.corpus import Corpus, CorpusOptions
from spacy_ga_ensemble.evolution.methods import Combiner
from spacy_ga_ensemble.evolution.settings import check_count
from spacy_ga_ensemble.experiments import rivals
from spacy_ga_ensemble.experiments.comparing import compare_methods
from spacy_ga_ensemble.experiments.ecoc import (
    MAX_LABELS,
    check_label_count,
    column_count,
)
from spacy_ga_ensemble.fitting.pipeline import StageProgress
from spacy_ga_ensemble.reports.comparison import Comparison
from spacy_ga_ensemble.training.parallel import local_cores, workers
from spacy_ga_ensemble.voting.label_sets import gold_labels
from spacy_ga_ensemble.voting.table import VoteTable

MAX_RUNS = 1000
# Unasked, ECOC runs while its taggers see no more training tokens than this in all.
_UNASKED_ECOC_TOKENS = 2_000_000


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
    progress: StageProgress = lambda stage, done, total: None,
    on_read: Callable[[Corpus], None] | None = None,
) -> Comparison:
    """Fit each method on the saved vote table, and score it on `test`.

    ensemble: a pipeline's folder, or a weights file from `combine`.
    systems: with a weights file, each system's output on the test text.
    The other arguments are the options of the `compare` command.
    """
    options = options or CorpusOptions()
    check_count("runs", runs, 1, MAX_RUNS)
    check_count("seed", seed, 0)
    saved = SavedEnsemble.open(ensemble, work_dir)
    saved.check_flat("compare", options)
    asked = {
        "--ecoc": ecoc,
        "--qbc": qbc,
        "--select-features": select_features,
        "--training-curve": training_curve,
    }
    obstacle = refitting_obstacle(saved, has_corpus=train is not None)
    if obstacle and (flags := [flag for flag, wanted in asked.items() if wanted]):
        raise EnsembleError(f"{flags[0]} cannot run: {obstacle}.")
    if saved.nlp is None and train is not None:
        raise EnsembleError(
            "--train goes with a pipeline, and not with a weights file."
        )
    if saved.table is None and train is None:
        advice = "Give the training corpus as --train to make one."
        raise saved.missing_table(
            advice if saved.nlp else "`combine` with gold makes one."
        )
    if ecoc and saved.table is not None:
        check_label_count(_label_count(saved.table))

    docs = None
    if train is not None and saved.nlp is not None:
        docs = docs_of(train, options, saved.nlp, on_read)
        if ecoc:
            check_label_count(len({span.label for doc in docs for span in doc.ents}))
    with workers(jobs, scheduler), ExitStack() as stack:
        if saved.nlp is not None:
            stack.enter_context(
                keeping_states(saved.nlp, saved.work, local_cores(), progress)
            )
        trial = saved.try_on(test, systems or {}, options, on_read)
        table = saved.table or cross_validated_table(saved, docs or [], progress)
        notes = []
        if absent := [name for name in table.names if name not in trial.spans]:
            notes.append(
                f"Left out, with no output on the test set: {', '.join(absent)}."
            )
            present = tuple(m for m in table.members if m.name in trial.spans)
            table = replace(table, members=present)
        if ecoc is None:
            reason = obstacle or _ecoc_obstacle(saved, table)
            notes += [f"ECOC was left out: {reason}."] if reason else []
            ecoc = reason is None
        wanted = {
            rivals.ECOC: ecoc,
            rivals.QBC: qbc,
            rivals.FEATURE_SELECTION: select_features,
        }
        chosen = [rival for rival, is_wanted in wanted.items() if is_wanted]
        refitting = None
        if chosen or training_curve:
            refitting = refitting_of(saved, table, docs, trial.text)
        if refitting and table.dev_fold is not None:
            notes.append("Whatever trains members again leaves out the dev set.")
        comparison = compare_methods(
            Combiner(table, saved.settings),
            trial,
            refitting=refitting,
            rivals=chosen,
            training_curve=training_curve,
            runs=runs,
            seed=seed,
            progress=progress,
        )
    return replace(comparison, notes=(*notes, *comparison.notes))


def _label_count(table: VoteTable) -> int:
    return len(gold_labels(table.select(~table.dev_sentences)))


def _ecoc_obstacle(saved: SavedEnsemble, table: VoteTable) -> str | None:
    labels = _label_count(table)
    if labels > MAX_LABELS:
        return f"its limit is {MAX_LABELS} labels, and this corpus has {labels}"
    learners = {type(member.learner) for member in own_members(saved)}
    taggers = len(learners) * column_count(labels)
    if taggers * len(table.corpus.text) > _UNASKED_ECOC_TOKENS:
        return f"it would train {taggers} taggers. Give --ecoc to wait for them"
    return None
