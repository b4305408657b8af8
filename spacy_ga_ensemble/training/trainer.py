"""From a plan to a saved pipeline, which is written whole or not at all."""

import inspect
import json
import os
import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import ParamSpec

import spacy
from spacy.language import Language
from spacy.pipeline import SpanRuler
from spacy.tokens import Doc
from spacy.training import Example

from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import EnsembleError, InputError, option, warn
from spacy_ga_ensemble.core.files import clear_leftovers, recover, replacing
from spacy_ga_ensemble.core.outputs import check_outputs, check_unread, check_writable
from spacy_ga_ensemble.core.parallel import local_cores
from spacy_ga_ensemble.corpus.corpus import check_corpora
from spacy_ga_ensemble.corpus.label_maps import load_label_map
from spacy_ga_ensemble.corpus.places import Sources, differing_labels
from spacy_ga_ensemble.corpus.raw_text import stream_texts
from spacy_ga_ensemble.features.word_lists import WordList
from spacy_ga_ensemble.pipeline.dense import (
    dense_sources,
    drop_idle_context,
    keeping_states,
)
from spacy_ga_ensemble.pipeline.external import COPY, Prunable
from spacy_ga_ensemble.pipeline.inputs import docs_of, load_pipeline, votes_in
from spacy_ga_ensemble.pipeline.member import (
    Member,
    enabled_members,
    group_of,
    recaser_in,
)
from spacy_ga_ensemble.pipeline.patterns import PatternMember
from spacy_ga_ensemble.pipeline.privacy import hide_paths
from spacy_ga_ensemble.pipeline.token_map import without_entities
from spacy_ga_ensemble.pipeline.weighted_vote import (
    WeightedVote,
    disable_pruned,
    spans_key_of,
)
from spacy_ga_ensemble.pipeline.work_folder import (
    check_work,
    pruned_in,
    saving_table,
    work_of,
)
from spacy_ga_ensemble.training.config import (
    Built,
    build_pipeline,
    config_path,
    errors_in,
    inputs_of,
)
from spacy_ga_ensemble.training.cross_validation import Resources, read_resources
from spacy_ga_ensemble.training.distillation import has_learned, silver_docs
from spacy_ga_ensemble.training.fitting import (
    Fitting,
    add_inner_members,
    estimate_vote,
    recipe_of,
    seed_of,
)
from spacy_ga_ensemble.training.gold import Gold, gold_docs, raw_docs
from spacy_ga_ensemble.training.plan import TrainPlan, named
from spacy_ga_ensemble.training.run import Run, silent
from spacy_ga_ensemble.training.trials import try_on_raw_text
from spacy_ga_ensemble.voting.label_maps import LabelMapping
from spacy_ga_ensemble.voting.search import SearchResult
from spacy_ga_ensemble.voting.table import VoteTable

# In meta.json: marks a folder as ours to replace, and lists what we put in it.
_MARK = "ga_ensemble_files"
_SPACY_FILES = ("config.cfg", "meta.json", "tokenizer", "vocab")

_Fields = ParamSpec("_Fields")


@dataclass(frozen=True)
class TrainingResult:
    nlp: Language
    output: Path
    search: SearchResult | None  # None where the vote has nothing to learn


def _taking_fields_of(
    make_plan: Callable[_Fields, TrainPlan],
) -> Callable[[Callable[..., TrainingResult]], Callable[_Fields, TrainingResult]]:
    """Give a function of a plan the plan's own signature, also for type checkers."""

    def decorate(
        function: Callable[..., TrainingResult],
    ) -> Callable[_Fields, TrainingResult]:
        @wraps(function)
        def call(*args: _Fields.args, **kwargs: _Fields.kwargs) -> TrainingResult:
            return function(make_plan(*args, **kwargs))

        fields = inspect.signature(make_plan).parameters.values()
        call.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [field.replace(annotation=field.empty) for field in fields],
            return_annotation=TrainingResult,
        )
        return call

    return decorate


@_taking_fields_of(TrainPlan)
def train(plan: TrainPlan) -> TrainingResult:
    """Fit the members, evolve the vote, and save a pipeline that `spacy.load` opens.

    corpus, dev: paths, or Docs such as `read_corpus` gives. With `no_gold`, raw text.
    members, label_maps: as `--member` and `--member-map`.
    progress: gets the name of a stage, its finished steps and their total.
    The other arguments are the options of the `train` command.

    Returns the pipeline as it was saved, and the held-out scores if its vote learns.
    """
    output, inputs = Path(plan.output), _kept_inputs(plan)
    work = work_of(output, plan.work_dir)
    _check_output(output, work, inputs, overwrite=plan.overwrite)
    check_work(output, plan.work_dir, inputs, overwrite=plan.overwrite)
    built = build_pipeline(plan)
    nlp = built.nlp
    _check_replaced(output, nlp.component_names, inputs)
    strings = set(nlp.vocab.strings)  # before the corpus adds its words
    search: SearchResult | None
    with ExitStack() as stack:
        if plan.no_gold:
            search = _fit_without_gold(plan, built)
        else:
            sources, fitted = _fit(plan, built, work)
            table, search = fitted or (None, None)
            if table is not None:
                stack.enter_context(saving_table(work, table, sources))
                for name, member in nlp.components:
                    if isinstance(member, Prunable) and member.is_pruned:
                        member.save_copy(pruned_in(work, table) / name)
        hide_paths(nlp, None if plan.no_gold else work)
        save_pipeline(nlp, output, strings)
    for source in dense_sources(nlp).values():
        source.release()  # before the saved one is loaded
    return TrainingResult(spacy.load(output), output, search)


def _kept_inputs(plan: TrainPlan) -> list[object]:
    """An earlier result may be a member of what replaces it, which then holds it."""
    output = Path(plan.output).resolve()
    held = {output, *output.glob(f"*/{COPY}")} if _earlier_files(output) else set()
    members = [m for m in plan.members if Path(m).expanduser().resolve() not in held]
    return [members if each is plan.members else each for each in inputs_of(plan)]


def run_of(plan: TrainPlan, nlp: Language) -> Run:
    work = work_of(plan.output, plan.work_dir)
    return Run(seed_of(nlp), work, plan.progress or silent, plan.jobs, plan.scheduler)


def _fit(
    plan: TrainPlan, built: Built, work: Path
) -> tuple[Sources, tuple[VoteTable, SearchResult] | None]:
    """Returns where the gold came from, and what a vote that learns has found."""
    nlp, path, run = built.nlp, config_path(plan), run_of(plan, built.nlp)
    options = replace(plan.corpus_options, spans_key=spans_key_of(nlp))
    for source in dense_sources(nlp).values():
        assert source.pretrained  # now, as a wrong name should not wait for the corpus
    with nlp.select_pipes(disable=[n for n in built.sourced if n in nlp.pipe_names]):
        with errors_in(path):
            vote = _vote_to_fit(nlp)
        read = gold_docs if plan.members else docs_of  # only those could do without
        docs = read(plan.corpus, options, nlp, plan.on_read)
        dev = [] if plan.dev is None else docs_of(plan.dev, options, nlp, plan.on_read)
        messages = check_corpora(docs, dev, options.spans_key)
        for message in messages + differing_labels("train", docs):
            warn(message)
        gold = Gold(nlp, docs, enabled_members(nlp), spans_key_of(nlp))
        if vote is not None:
            add_inner_members(nlp, vote, gold.labelled.entities)
        drop_idle_context(nlp, gold.labelled.text)
        members, recaser = enabled_members(nlp), recaser_in(nlp)
        resources = read_resources([recipe_of(m) for m in (*members, recaser) if m])
        _check_word_lists(resources, Batch(gold.labelled.text))
        with errors_in(path):
            _initialize_others(nlp, docs)
        with run.workers(), keeping_states(nlp, work, local_cores(), run.progress):
            fitting = Fitting(nlp, members, run, resources=resources)
            on_dev = fitting.gold(dev) if dev else None
            fitting, on_dev = _with_teacher(plan, fitting, gold, on_dev, work)
            mapping = None if vote is None else _mapping(plan, built, vote, members)
            fitted = fitting.fit(vote, gold, on_dev, mapping)
            if recaser is not None:
                fitting.fit_recaser(recaser, gold)
    if vote is not None and fitted is not None:
        # Leaving `select_pipes` enabled them.
        disable_pruned(nlp, vote.name, fitted[1].pruned)
    # A pipeline that cannot tag must not replace one that can.
    with errors_in(path), keeping_states(nlp, work, 1, run.progress):
        try_on_raw_text(nlp, docs)
    return Sources.of([docs, dev] if on_dev else [docs]), fitted


def _fit_without_gold(plan: TrainPlan, built: Built) -> SearchResult:
    nlp, sourced, path = built.nlp, built.sourced, config_path(plan)
    no_gold = option("no_gold", True)
    with errors_in(path):
        vote = _vote_to_fit(nlp)
        if learners := [m.name for m in enabled_members(nlp) if m.name not in sourced]:
            raise EnsembleError(
                f"{no_gold} cannot train {', '.join(learners)}. Leave out "
                f"{named('preset')}, or give a {named('config')} with only members "
                "that need no training."
            )
        if vote is None or vote.name in sourced:
            raise EnsembleError(
                f"{no_gold} needs a weighted_vote_ner that is not sourced."
            )
    options = replace(plan.corpus_options, spans_key=spans_key_of(nlp))
    docs = raw_docs(nlp, plan.corpus, options)
    trained = [name for name in sourced if name in nlp.pipe_names]
    with nlp.select_pipes(disable=trained), errors_in(path):
        _initialize_others(nlp, docs)
    return estimate_vote(nlp, vote, docs, _mapping(plan, built, vote, []))


def _mapping(
    plan: TrainPlan, built: Built, vote: WeightedVote, learners: Sequence[Member]
) -> LabelMapping:
    """Which of the members that are only run get their label maps worked out."""
    asked = set(vote.members if plan.map_labels else built.added)
    rulers = {
        group_of(name, component)
        for name, component in built.nlp.components
        if isinstance(component, PatternMember | SpanRuler)
    }
    return LabelMapping(asked - {m.name for m in learners}, rulers, plan.on_mapped)


def _with_teacher(
    plan: TrainPlan, fitting: Fitting, gold: Gold, dev: Gold | None, work: Path
) -> tuple[Fitting, Gold | None]:
    """With any teacher's text, and without a dev set that it has learned from."""
    if plan.teacher is None or plan.unlabelled is None:
        return fitting, dev
    teacher, options = load_pipeline(plan.teacher), plan.corpus_options
    label_map = load_label_map(options.label_map)
    with keeping_states(teacher, work, local_cores(), silent):
        texts = stream_texts(plan.unlabelled, options.encoding)
        silver = silver_docs(teacher, texts, gold, label_map, fitting.run)
        if dev and has_learned(teacher, dev, label_map, is_dev=True):
            warn("The teacher seems to have learned the dev set, so it is not used.")
            dev = None
        is_untaught = has_learned(teacher, gold, label_map)
    return replace(fitting, silver=silver, is_untaught=is_untaught), dev


def _check_word_lists(resources: Resources, batch: Batch) -> None:
    for source in (each for each in resources if isinstance(each, WordList)):
        if not source.values(batch, source.load(resources[source])).any():
            warn(
                f"{source.path}: no phrase of this word list is in the training text, "
                "so nothing is learned from it. Does a line hold more than a phrase?"
            )


def _vote_to_fit(nlp: Language) -> WeightedVote | None:
    votes = votes_in(nlp)
    if len(votes) > 1:
        raise EnsembleError("`train` fits one weighted_vote_ner, not several.")
    if not votes and not any(member.set_ents for member in enabled_members(nlp)):
        raise EnsembleError(
            "no component would set doc.ents. Add a weighted_vote_ner that is not "
            "sourced, or give a member `set_ents = true`."
        )
    for vote in votes:
        later = nlp.component_names[nlp.component_names.index(vote.name) :]
        if not vote.members or set(vote.members) & set(later):
            raise EnsembleError(f"{vote.name} needs `members`, which come before it.")
    return votes[0] if votes else None


def _initialize_others(nlp: Language, docs: Sequence[Doc]) -> None:
    """Rulers and the like set themselves up as they do under `spacy train`."""
    ours = [n for n, each in nlp.pipeline if isinstance(each, Member | WeightedVote)]
    with nlp.select_pipes(disable=ours):
        for name, component in nlp.pipeline:
            if getattr(component, "is_trainable", False):
                raise EnsembleError(
                    f"{name} learns by gradient steps, which `train` does not take. "
                    "Source it from a trained pipeline, or use `spacy train`."
                )
        nlp.initialize(
            lambda: (Example(without_entities(d, nlp.vocab), d) for d in docs)
        )


def _check_output(
    folder: Path, work: Path, inputs: Collection[object], *, overwrite: bool
) -> None:
    """Refuse now what saving would refuse, or lose, after all the training."""
    recover(folder)
    _check_replaced(folder, (), inputs)
    check_outputs(
        [(folder, lambda path: bool(_earlier_files(path)))],
        (),
        overwrite=overwrite,
        folder=True,
    )
    # `Path.is_mount` raises on Windows before Python 3.12.
    if Path.cwd().is_relative_to(folder.resolve()) or os.path.ismount(folder.resolve()):
        raise InputError(
            "the output folder is replaced as a whole, so it cannot be the current "
            "folder or a mount point. Name a folder inside it.",
            folder,
        )
    if work.resolve().is_relative_to(folder.resolve()):
        raise InputError(
            "the work folder holds training text, so it cannot be inside the pipeline.",
            work,
        )


def _check_replaced(
    folder: Path, components: Collection[str], inputs: Collection[object]
) -> None:
    """What the user added to the folder stays, so that may well be an input."""
    names = {*_SPACY_FILES, *_earlier_files(folder), *components}
    replaced = [folder / name for name in sorted(names) if (folder / name).exists()]
    check_unread(folder, replaced, inputs)
    for path in replaced:
        check_writable(path)


def _earlier_files(folder: Path) -> set[str]:
    """What an earlier run wrote in the folder, which is nothing in anyone else's."""
    try:
        return set(map(str, json.loads((folder / "meta.json").read_bytes())[_MARK]))
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def save_pipeline(nlp: Language, folder: Path, strings: Collection[str]) -> None:
    """Write the pipeline aside, and then put it in place.

    Only `strings` and labels are saved in the vocab, which now holds training words.
    """
    folder = folder.resolve()
    recover(folder)
    earlier = _earlier_files(folder)
    # Those of a killed `evolve`, which would be copied as if the user had added them.
    clear_leftovers(folder, lambda name: name in earlier)
    with replacing(folder) as new:
        nlp.meta[_MARK] = sorted({*_SPACY_FILES, *nlp.component_names})
        nlp.to_disk(new)
        kept = sorted(set(strings).union(*nlp.pipe_labels.values()))
        (new / "vocab" / "strings.json").write_text(json.dumps(kept))
        if folder.exists():
            ours = earlier | {entry.name for entry in new.iterdir()}
            for entry in folder.iterdir():
                if entry.name not in ours:
                    _copy(entry, new / entry.name)


def _copy(source: Path, target: Path) -> None:
    """Whatever the user added to the folder stays in it."""
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)
