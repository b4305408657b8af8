"""The experiments of Ekbal & Saha (2011) that fit a saved pipeline's members again.

These are the curve by training size (Tables XVII and XVIII), error-correcting output
codes (ECOC) and query by committee (section 6.2), and feature selection (section 7).
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import joblib
import numpy as np
from spacy.tokens import Doc
from threadpoolctl import threadpool_limits

from spacy_ga_ensemble.analysis.statistics import Point
from spacy_ga_ensemble.core.arrays import Ints, Mask, owners_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import EnsembleError, corpus_option, option
from spacy_ga_ensemble.core.folds import assign_folds
from spacy_ga_ensemble.core.parallel import sent_once
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.pipeline.member import Member
from spacy_ga_ensemble.pipeline.privacy import restore_paths
from spacy_ga_ensemble.pipeline.tuned_member import TunedMember
from spacy_ga_ensemble.taggers.classifiers import MaxEnt
from spacy_ga_ensemble.taggers.learner import fit_tagger
from spacy_ga_ensemble.taggers.model import MemberModel
from spacy_ga_ensemble.training.cross_validation import (
    Fitter,
    MemberRecipe,
    Resources,
    fit_members,
    read_resources,
)
from spacy_ga_ensemble.training.data import TrainingData
from spacy_ga_ensemble.training.ensemble import Ensemble
from spacy_ga_ensemble.training.feature_selection import (
    SelectionSettings,
    Trials,
    candidates,
    evolve_features,
)
from spacy_ga_ensemble.training.fitting import Fitting, recipe_of, seed_of
from spacy_ga_ensemble.training.gold import Gold, training_data, with_inputs
from spacy_ga_ensemble.training.run import Run
from spacy_ga_ensemble.voting.bootstrap import Bootstrap
from spacy_ga_ensemble.voting.strategies import Combiner
from spacy_ga_ensemble.voting.table import MemberVotes, VoteTable

_TRAINING_SHARES = (0.125, 0.25, 0.5, 0.75, 1.0)
_ENOUGH_DOCUMENTS = 40  # with fewer, a sample is drawn by the sentence
_FOLDS = 3
_ROUNDS, _MEMBERS_PER_LEARNER = 3, 2  # of the committee
MAX_ECOC_LABELS = 7
_COLUMNS_PER_TASK = 8  # of the code; those of one task share their features

Outcome = tuple[Spans, str]  # the test text's entities, and how they came about
Step = TypeVar("Step")


def counted(steps: Iterable[Step], total: int, stage: str, run: Run) -> Iterator[Step]:
    """The steps, with progress shown as each is finished."""
    run.progress(stage, 0, total)
    for done, step in enumerate(steps, 1):
        yield step
        run.progress(stage, done, total)


class Refitting:
    """The members that this package trains, and the text to fit and try them on."""

    def __init__(
        self,
        saved: Ensemble,
        combiner: Combiner,
        docs: Sequence[Doc] | None,
        test: Text,
    ) -> None:
        """docs: the training corpus, for the annotations that a vote table lacks."""
        nlp, members, table = saved.nlp, quick_members(saved), combiner.table
        assert nlp is not None
        self.nlp, self.recipes = nlp, [recipe_of(member) for member in members]
        self.ranked = sorted(self.recipes, key=lambda r: -combiner.held_out_f1[r.name])
        self.resources = read_resources(self.recipes)
        labelled = table.corpus.select(~table.dev_sentences)
        if docs is not None:
            own, given = labelled.text, Gold(nlp, docs, members).labelled.text
            if own.words.to_list() != given.words.to_list():
                raise EnsembleError(
                    f"{option('train')} is not the text that this pipeline was trained "
                    f"on: it has {len(given):,} tokens, and the vote table has "
                    f"{len(own):,}{', though other ones' * (len(own) == len(given))}."
                )
            labelled = replace(
                labelled, text=replace(own, annotations=given.annotations)
            )
        data = training_data(nlp, labelled, members, table.folds[~table.dev_sentences])
        self.data, (self.test,) = with_inputs(nlp, data, members, test)


def own_members(saved: Ensemble) -> list[Member]:
    """The members that training fitted, as against those that it only ran."""
    if saved.nlp is None or saved.vote is None:
        return []
    names = set(saved.vote.members)
    if saved.table is not None:
        names = {member.name for member in saved.table.members if member.fit_seconds}
    return [c for n, c in saved.nlp.components if isinstance(c, Member) and n in names]


def quick_members(saved: Ensemble) -> list[Member]:
    """Those that can be fitted dozens of times, as a tuned encoder cannot."""
    return [each for each in own_members(saved) if not isinstance(each, TunedMember)]


def obstacle(saved: Ensemble, *, has_corpus: bool) -> str | None:
    """Why no member can be fitted again, if none can."""
    if not own_members(saved):
        return "it trains members again, and all of these are outside systems"
    if not (members := quick_members(saved)):
        return "it trains members many times, and all of these tune an encoder"
    if lost := _without_files(saved):
        return lost
    needs = sorted({name for member in members for name in member.features.annotations})
    if needs and not has_corpus:
        return (
            f"the members use {' and '.join(needs)} features, which the vote table "
            f"does not keep. Give the training corpus as {option('train')}"
        )
    return None


def _without_files(saved: Ensemble) -> str | None:
    """Gives the members their files' paths back, or says which member lacks one."""
    for member in own_members(saved):
        assert saved.nlp is not None
        if not restore_paths(saved.nlp, member.name, saved.work):
            return (
                f"{member.name} was fitted on files whose paths a pipeline does not "
                f"keep, and the work folder {saved.work} lacks them. Write them under "
                f"[components.{member.name}] in the pipeline's config.cfg"
            )
    return None


def cross_validated_table(saved: Ensemble, docs: Sequence[Doc], run: Run) -> VoteTable:
    """For a pipeline whose vote table is lost, or was never made."""
    nlp, vote = saved.nlp, saved.vote
    assert nlp is not None and vote is not None
    if lost := _without_files(saved):
        raise EnsembleError(f"There is no vote table, and {lost}.")
    run = replace(run, seed=seed_of(nlp))
    fitting = Fitting(nlp, own_members(saved), run, refit=False)
    return fitting.vote_table(vote, vote.folds or _FOLDS, fitting.gold(docs))


def by_training(
    refitting: Refitting, combiner: Combiner, bootstrap: Bootstrap, run: Run
) -> Iterator[Point]:
    """Members and weights, fitted again on growing samples of the training text.

    A sample that is too small to learn from is passed over. Outside members keep their
    votes, as nothing here trains them. Tuned ones go: they learned the whole text.
    """
    whole = combiner.table.select(~combiner.table.dev_sentences)
    tuned = {n for n, c in refitting.nlp.components if isinstance(c, TunedMember)}
    whole = replace(
        whole, members=tuple(m for m in whole.members if m.name not in tuned)
    )
    fold_count = max(len(np.unique(whole.folds)), 2)
    samples = list(_nested_samples(whole.corpus.text, run.seed))
    for sentences in counted(samples, len(samples), "Training sizes", run):
        table, trial = whole.select(sentences), bootstrap.trial
        if table.corpus.annotated_count < fold_count or not len(table.corpus.entities):
            continue
        if not sentences.all():
            folds = assign_folds(table.corpus, fold_count)
            fits = fit_members(
                refitting.recipes,
                refitting.data.select(sentences),
                replace(run, seed=seed_of(refitting.nlp)),
                folds=folds,
                resources=refitting.resources,
            )
            held_out = {
                n: f.held_out for n, f in fits.items() if f.held_out is not None
            }
            on_test = {
                name: MemberModel.from_bytes(fit.model, name).predict(refitting.test)
                for name, fit in fits.items()
            }
            members = _with_spans(table.members, held_out)
            table = replace(table, folds=folds, members=members)
            trial = replace(trial, members=_with_spans(trial.members, on_test))
        smaller = combiner.of(table)
        weights = smaller.fit(combiner.own_method, run.seed)
        entities = weights.vote(trial.spans, trial.text)
        best = trial.mapped(smaller.voters)[next(iter(smaller.held_out_f1))]
        yield Point(len(table.corpus.text), *map(bootstrap.estimate, (entities, best)))


def _nested_samples(text: Text, seed: int) -> Iterator[Mask]:
    """Random documents, so that a small sample covers what the whole text does."""
    units = owners_of(text.document_bounds)[text.sentence_bounds[:-1]]
    if text.document_count < _ENOUGH_DOCUMENTS:
        units = np.arange(text.sentence_count, dtype=np.int32)
    ranks = np.random.default_rng(seed).permutation(units[-1] + 1)
    for share in _TRAINING_SHARES:
        yield ranks[units] < share * len(ranks)


def _with_spans(
    members: tuple[MemberVotes, ...], spans: dict[str, Spans]
) -> tuple[MemberVotes, ...]:
    return tuple(replace(m, spans=spans.get(m.name, m.spans)) for m in members)


def committee_choice(refitting: Refitting, run: Run) -> Outcome:
    """The best member, fitted on the sentences that query by committee asks for."""
    ranked, data = refitting.ranked, refitting.data
    model, labelled = query_by_committee(ranked, data, run, refitting.resources)
    share = data.main.text.tokens_of(labelled).mean()
    return model.predict(refitting.test), (
        f"Query by committee trained {ranked[0].name} on {share:.0%} of the training "
        "tokens: half to start with, and then the sentences in dispute. It saw less "
        "text than the other rows, where the paper's saw more."
    )


def query_by_committee(
    ranked: Sequence[MemberRecipe], data: TrainingData, run: Run, resources: Resources
) -> tuple[MemberModel, Mask]:
    """The best member, fitted on the sentences that were labelled, and those.

    Half of the text starts with its labels, and the rest comes in equal parts. From
    each part, the sentences on which the committee is not unanimous are added.
    `ranked` has the best member first; the committee is each learner's best two.
    """
    committee: list[MemberRecipe] = []
    for recipe in ranked:
        alike = [r for r in committee if type(r.learner) is type(recipe.learner)]
        committee += [recipe] * (len(alike) < _MEMBERS_PER_LEARNER)
    text = data.main.text
    units = owners_of(text.document_bounds)[text.sentence_bounds[:-1]]
    if text.document_count < 2 * _ROUNDS:
        units = np.arange(text.sentence_count, dtype=np.int32)
    parts = units % (2 * _ROUNDS)
    labelled = parts % 2 == 0

    def fitted(recipes: Sequence[MemberRecipe]) -> list[MemberModel]:
        fits = fit_members(
            recipes, data.select(labelled), run, folds=None, resources=resources
        )
        return [MemberModel.from_bytes(fit.model, name) for name, fit in fits.items()]

    for number in counted(range(_ROUNDS), _ROUNDS, "Query by committee", run):
        pool = parts == 2 * number + 1
        if pool.any():
            batch = data.batches[0].view(pool)
            votes = Counter(s for m in fitted(committee) for s in m.predict(batch))
            starts = [span[0] for span, n in votes.items() if n < len(committee)]
            disputed = owners_of(batch.text.sentence_bounds)[starts]
            labelled[pool.nonzero()[0][disputed]] = True
    return fitted(ranked[:1])[0], labelled


def feature_selection(refitting: Refitting, run: Run) -> Outcome:
    """The paper selects for a MaxEnt tagger, among the templates of all members."""
    ranked, data = refitting.ranked, refitting.data
    member = next((r for r in ranked if isinstance(r.learner, MaxEnt)), ranked[0])
    configs = refitting.nlp.config.interpolate()["components"]
    specs = candidates(spec for r in ranked for spec in configs[r.name]["features"])
    trials = Trials(member, specs, data, run)
    (chosen,) = evolve_features(trials, SelectionSettings())
    fitter = Fitter(data.with_variants(member.variants))
    model = fitter.fit(trials.recipe(chosen).features, member.learner, run.seed)
    return model.predict(refitting.test), (
        f"Feature selection kept {chosen.sum()} of {len(specs)} templates, for "
        f"the learner of {member.name}."
    )


def ecoc_columns(label_count: int) -> int:
    return 2**label_count - 1


def check_ecoc_labels(label_count: int) -> None:
    if label_count > MAX_ECOC_LABELS:
        raise EnsembleError(
            f"ECOC's limit is {MAX_ECOC_LABELS} labels "
            f"({ecoc_columns(MAX_ECOC_LABELS)} binary taggers for each learner), and "
            f"this corpus has {label_count}: the exhaustive code doubles with every "
            f"label. Merge labels with {corpus_option('label_map')} when you train."
        )


def exhaustive_code(label_count: int) -> Mask:
    """(1 + labels, columns): every split of the classes, once. The first row is `O`."""
    check_ecoc_labels(label_count)
    splits = np.arange(1, ecoc_columns(label_count) + 1)
    bits = splits >> np.arange(label_count)[:, None] & 1
    return np.vstack([np.zeros_like(splits), bits]).astype(bool)


def ecoc(refitting: Refitting, run: Run) -> Outcome:
    """Each learner's best member learns the whole code. All distances are summed.

    The classes are `O` and the labels. Each column of the code splits them in two, and
    a tagger with a single label learns to mark the side that does not hold `O`.
    """
    best: dict[type, MemberRecipe] = {}
    for recipe in refitting.ranked:
        best.setdefault(type(recipe.learner), recipe)
    recipes, data, test = list(best.values()), refitting.data, refitting.test
    gold = data.main.entities
    labels = tuple(sorted(gold.labels[i] for i in np.unique(gold.label_ids)))
    code = exhaustive_code(len(labels))
    sides = [[labels[i] for i in column.nonzero()[0]] for column in code[1:].T]
    sent = [sent_once(each) for each in (data, refitting.resources, test)]
    tasks = [
        joblib.delayed(_mark)(recipe, *sent, sides[i : i + _COLUMNS_PER_TASK], run.seed)
        for recipe in recipes
        for i in range(0, len(sides), _COLUMNS_PER_TASK)
    ]
    done = joblib.Parallel(return_as="generator", batch_size=1)(tasks)
    marks = [each for part in counted(done, len(tasks), "ECOC", run) for each in part]
    bounds, names = test.text.sentence_bounds, ", ".join(r.name for r in recipes)
    entities = decode(marks, np.tile(code, len(recipes)), labels, bounds)
    return entities, f"ECOC's binary taggers are built like {names}."


def decode(
    marks: Sequence[Spans], code: Mask, labels: tuple[str, ...], bounds: Ints
) -> Spans:
    """Each token takes the class at the least Hamming distance; `O` wins a tie.

    The code cannot tell two neighbouring entities of one label from a single one, so
    they part where most of the taggers that mark the token start a span.
    """
    token_count = int(bounds[-1])
    distances = np.zeros((len(code), token_count), dtype=np.int32)
    starting = np.zeros(token_count, dtype=np.int32)
    for spans, column in zip(marks, code.T, strict=True):
        tags = TagSet(spans.labels, "iob2").encode(spans, token_count)
        distances += (tags > 0) != column[:, None]
        starting[spans.starts] += 1
    classes = distances.argmin(axis=0)
    marking = distances[0]  # as the code word of `O` is all zeros
    tags = np.where(classes > 0, 2 * classes - (2 * starting > marking), 0)
    return TagSet(labels, "iob2").decode(tags.astype(np.int32), bounds)


def _mark(
    recipe: MemberRecipe,
    data: TrainingData,
    resources: Resources,
    test: Batch,
    sides: Sequence[Sequence[str]],
    seed: int,
) -> list[Spans]:
    fitter = Fitter(data.with_variants(recipe.variants), resources)
    batch = Batch(test.text, test.dense)  # its own, as tasks may share a process
    marks = []
    with threadpool_limits(1):
        features, table = fitter.table(recipe.features)
        for side in sides:
            entities = table.entities.with_labels(side)
            marked = entities.with_labels(["marked"], dict.fromkeys(side, "marked"))
            tagger = fit_tagger(recipe.learner, replace(table, entities=marked), seed)
            marks.append(MemberModel(features, tagger).predict(batch))
    return marks
