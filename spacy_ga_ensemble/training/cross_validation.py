"""Fits members on each fold and on everything, in parallel through joblib."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from spacy_ga_ensemble.core.arrays import Ints, Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.hashing import key_of
from spacy_ga_ensemble.core.parallel import in_threads, sent_once
from spacy_ga_ensemble.core.spans import OUTERMOST, Spans, View
from spacy_ga_ensemble.core.storage import State, digest_of
from spacy_ga_ensemble.features.feature_set import FeatureSet, FittedSource
from spacy_ga_ensemble.features.source import FeatureRecipe, Source
from spacy_ga_ensemble.pretrained.tuned import Journal, TuningJob
from spacy_ga_ensemble.taggers.learner import (
    Learner,
    TrainingTable,
    fit_tagger,
    inputs_of,
)
from spacy_ga_ensemble.taggers.marginals import marginals_of
from spacy_ga_ensemble.taggers.model import MemberModel
from spacy_ga_ensemble.training.data import TrainingData, held_out_fields, viewed
from spacy_ga_ensemble.training.name_swaps import SwappedCopy
from spacy_ga_ensemble.training.run import Fit, Run, silent
from spacy_ga_ensemble.training.tuned_fits import run_tuned_fits

# What each source's `read` returned.
Resources = Mapping[Source, State]


NEVER_HELD_OUT = -2  # the fold of a sentence that every fit learns from
_EVERYTHING = -1  # in place of a fold: hold nothing out
# Members in one task share their features, but a kill loses the whole task.
_MOST_MEMBERS_PER_TASK = 4
# From this many tokens on, each thread's features take over 100 MB.
_LARGE_CORPUS, _THREADS_IF_LARGE = 100_000, 2


@dataclass(frozen=True)
class MemberRecipe:
    """An unfitted member."""

    name: str
    features: FeatureRecipe
    learner: Learner
    variants: tuple[str, ...] = ()
    view: View = OUTERMOST  # what it learns of gold entities that overlap


class Fitter:
    """Members fitted by one Fitter share their sources' fits, and the latest table."""

    def __init__(self, data: TrainingData, resources: Resources | None = None) -> None:
        self._parts, self._batches = data.parts, data.batches
        self._resources = dict(resources or {})
        self._fitted: dict[Source, FittedSource] = {}
        # For each part, the fields of the sources that must not see their own text.
        self._held_out: dict[Source, list[NDArray[Any]]] = {}
        self._latest: tuple[FeatureSet, TrainingTable] | None = None

    def fit(self, features: FeatureRecipe, learner: Learner, seed: int) -> MemberModel:
        feature_set, table = self.table(features)
        return MemberModel(feature_set, fit_tagger(learner, table, seed))

    def table(self, features: FeatureRecipe) -> tuple[FeatureSet, TrainingTable]:
        if self._latest is None or self._latest[0].recipe != features:
            self._latest = None  # tables are most of the memory
            self._fit_sources([s for s in features.sources if s not in self._fitted])
            feature_set = FeatureSet(features, self._fitted)
            fields = partial(self._fields, feature_set)
            table = TrainingTable.of(feature_set, self._parts, self._batches, fields)
            copies = sum(isinstance(part, SwappedCopy) for part in self._parts)
            self._latest = feature_set, replace(table, copies=copies)
        return self._latest

    def _fields(self, features: FeatureSet, part: int, at: slice, piece: Batch) -> Keys:
        return features.stacked(
            [
                self._held_out[fitted.source][part][:, at]
                if fitted.source in self._held_out
                else fitted.values(piece)
                for fitted in features.sources
            ]
        )

    def _fit_sources(self, sources: Sequence[Source]) -> None:
        for source in sources:
            if source not in self._resources:
                self._resources[source] = source.read()
            state = source.fit(self._parts[0], self._resources[source])
            self._fitted[source] = FittedSource(source, state)
        for blocks in {source.held_out_blocks for source in sources} - {0}:
            alike = {
                s: self._resources[s] for s in sources if s.held_out_blocks == blocks
            }
            self._held_out |= held_out_fields(alike, blocks, self._parts, self._batches)


def read_resources(recipes: Sequence[MemberRecipe]) -> Resources:
    sources = dict.fromkeys(s for recipe in recipes for s in recipe.features.sources)
    return {source: source.read() for source in sources}


def fit_members(
    recipes: Sequence[MemberRecipe],
    data: TrainingData,
    run: Run,
    *,
    folds: Ints | None,
    final: bool = True,
    resources: Resources | None = None,
    stage: str | None = None,
) -> dict[str, Fit]:
    """Predict each fold from the others and, if `final`, fit on everything.

    Returns by name each member's fits as one, whose predictions cover the whole text.
    `folds` gives each sentence's fold. Progress is shown under the name `stage`, if
    there is one. The enclosing `run.workers()` says where the work runs.
    """
    if resources is None:
        resources = read_resources(recipes)
    held_out = [] if folds is None else np.unique(folds[folds >= 0]).tolist()
    parts = [_EVERYTHING] * final + held_out  # the longest first
    keys = _cache_keys(recipes, parts, data, folds, resources, run.seed)
    cached = {place: run.cache.get(key) for place, key in keys.items()}
    fits = {place: fit for place, fit in cached.items() if fit is not None}
    tuned = {
        keys[recipe.name, part]: (
            1 if folds is None else int((folds != part).sum()),
            partial(_fit_part, data, folds, resources, run.seed, part, [recipe]),
        )
        for part in parts
        for recipe in recipes
        if isinstance(recipe.learner, TuningJob) and (recipe.name, part) not in fits
    }
    fits |= run_tuned_fits(tuned, run) if tuned else {}
    report = partial(run.progress if stage else silent, stage or "")
    report(len(fits), len(keys))
    sent = [sent_once(each) for each in (data, folds, resources)]
    # Heads spend their time outside Python, and a process takes 200 MB more.
    only_heads = all(inputs_of(r.learner) and not _own_code(r.learner) for r in recipes)
    is_large = len(data.main.text) > _LARGE_CORPUS
    most = _THREADS_IF_LARGE if is_large and run.jobs is None else None
    with in_threads(most) if only_heads else nullcontext(False) as threaded:
        fit_part = partial(_fit_part, is_limited=True) if threaded else _fit_part
        tasks = [
            joblib.delayed(fit_part)(*sent, run.seed, part, members)
            for part in parts
            for members in _groups(
                [r for r in recipes if (r.name, part) not in fits], parts
            )
        ]
        parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1)
        for finished in parallel(tasks) if tasks else ():
            for place, fit in finished.items():
                run.cache.put(keys[place], fit)
            fits |= finished
            report(len(fits), len(keys))
    return {
        recipe.name: _assembled([fits[recipe.name, part] for part in parts])
        for recipe in recipes
    }


def _groups(
    recipes: Sequence[MemberRecipe], parts: Sequence[int]
) -> Iterator[list[MemberRecipe]]:
    """Members to fit together, leaving about two tasks for each worker."""
    by_variants = defaultdict(list)
    for recipe in recipes:
        by_variants[recipe.variants, recipe.view].append(recipe)
    even_share = len(recipes) * len(parts) // (2 * joblib.effective_n_jobs(None))
    size = min(max(even_share, 1), _MOST_MEMBERS_PER_TASK)
    for alike in by_variants.values():
        for first in range(0, len(alike), size):
            yield alike[first : first + size]


def _cache_keys(
    recipes: Sequence[MemberRecipe],
    parts: Sequence[int],
    data: TrainingData,
    folds: Ints | None,
    resources: Resources,
    seed: int,
) -> dict[tuple[str, int], str]:
    @cache
    def data_digest(variants: tuple[str, ...], annotations: frozenset[str]) -> str:
        return data.with_variants(variants).digest(annotations)

    read = {source: digest_of(state) for source, state in resources.items()}
    keys = {}
    for recipe in recipes:
        member = [
            repr(recipe),
            [_own_code(part) for part in (recipe.learner, *recipe.features.sources)],
            seed,
            data_digest(recipe.variants, recipe.features.annotations),
            [read[source] for source in recipe.features.sources],
            [data.batches[0].dense[name].origin for name in inputs_of(recipe.learner)],
        ]
        for part in parts:
            held_out = None if part == _EVERYTHING else folds == part
            keys[recipe.name, part] = digest_of([member, held_out])
    return keys


def _own_code(part: object) -> str:
    """A user's class may have changed since the last run, so it is never cached."""
    built_in = type(part).__module__.startswith("spacy_ga_ensemble.")
    return "" if built_in else uuid.uuid4().hex


def _fit_part(
    data: TrainingData,
    folds: Ints | None,
    resources: Resources,
    seed: int,
    part: int,
    recipes: Sequence[MemberRecipe],
    journal: Journal | None = None,
    *,
    is_limited: bool = False,  # to one BLAS thread, by the caller
) -> dict[tuple[str, int], Fit]:
    data = data.with_variants(recipes[0].variants)
    unseen = None
    if folds is not None and part != _EVERYTHING:
        held_out = folds == part
        whole = data.batches[0]
        # Numbered from this text, which may itself be a view of a larger one.
        unseen = Batch(whole.text, whole.dense).view(held_out)
        data = data.select(~held_out)
    fitter = Fitter(viewed(data, recipes[0].view), resources)
    fits = {}
    # Sums in several threads would make the model depend on the machine.
    with nullcontext() if is_limited or journal else threadpool_limits(1):
        # Members with the same features come together, and share their table.
        order = list(dict.fromkeys(recipe.features for recipe in recipes))
        for recipe in sorted(recipes, key=lambda each: order.index(each.features)):
            started = time.thread_time()
            own_seed = key_of(f"{seed} {recipe.name}") % 2**31
            learner: Any = recipe.learner
            learner = replace(learner, journal=journal) if journal else learner
            model = fitter.fit(recipe.features, learner, own_seed)
            fitted = time.thread_time()
            if unseen is None:
                fit = Fit(None, model.to_bytes(), fitted - started, 0.0)
            else:
                spans = model.predict(unseen).moved(unseen.tokens)
                fit = Fit(spans, b"", fitted - started, time.thread_time() - fitted)
                if (marginals := marginals_of(model, unseen)) is not None:
                    fit = replace(fit, marginals=marginals.moved(unseen.tokens))
            fits[recipe.name, part] = fit
            del model  # before the next one is fitted
    return fits


def _assembled(fits: Sequence[Fit]) -> Fit:
    predicted = [fit.held_out for fit in fits if fit.held_out is not None]
    marginals = [fit.marginals for fit in fits if fit.marginals is not None]
    return Fit(
        Spans.concatenate(predicted) if predicted else None,
        fits[0].model,
        sum(fit.fitting_seconds for fit in fits),
        sum(fit.tagging_seconds for fit in fits),
        Spans.concatenate(marginals) if marginals else None,
    )
