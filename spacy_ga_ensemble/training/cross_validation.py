"""Fits members on each fold and on everything, in parallel through joblib."""

import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.sending import sent_once
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import digest_of
from spacy_ga_ensemble.features.hashing import key_of
from spacy_ga_ensemble.learners.learner import inputs_of
from spacy_ga_ensemble.training.cache import Fit, FitCache
from spacy_ga_ensemble.training.data import TrainingData
from spacy_ga_ensemble.training.fitter import Fitter, MemberRecipe, Resources
from spacy_ga_ensemble.training.views import viewed

# Called with the number of finished fits and their total.
Progress = Callable[[int, int], None]

NEVER_HELD_OUT = -2  # the fold of a sentence that every fit learns from
_EVERYTHING = -1  # in place of a fold: hold nothing out
# Members in one task share their features, but a kill loses the whole task.
_MOST_MEMBERS_PER_TASK = 4


@dataclass(frozen=True, eq=False)
class FittedMember:
    model: bytes  # empty unless final models were asked for
    held_out: Spans | None  # over the whole text; None without folds
    fitting_seconds: float  # CPU time of all its fits
    tagging_seconds: float  # CPU time to tag the whole text once


def read_resources(recipes: Sequence[MemberRecipe]) -> Resources:
    sources = dict.fromkeys(s for recipe in recipes for s in recipe.features.sources)
    return {source: source.read() for source in sources}


def fit_members(
    recipes: Sequence[MemberRecipe],
    data: TrainingData,
    *,
    folds: Ints | None,
    final: bool = True,
    seed: int = 0,
    resources: Resources | None = None,
    fit_cache: FitCache | None = None,
    progress: Progress | None = None,
) -> dict[str, FittedMember]:
    """Predict each fold from the others and, if `final`, fit on everything.

    `folds` gives each sentence's fold. The caller's `joblib.parallel_config` says
    where the work runs; the result does not depend on it.
    """
    if resources is None:
        resources = read_resources(recipes)
    fit_cache = fit_cache or FitCache(None)
    held_out = [] if folds is None else np.unique(folds[folds >= 0]).tolist()
    parts = [_EVERYTHING] * final + held_out  # the longest first
    keys = _cache_keys(recipes, parts, data, folds, resources, seed)
    cached = {place: fit_cache.get(key) for place, key in keys.items()}
    fits = {place: fit for place, fit in cached.items() if fit is not None}
    report = progress or (lambda done, total: None)
    report(len(fits), len(keys))
    sent = [sent_once(each) for each in (data, folds, resources)]
    tasks = [
        joblib.delayed(_fit_part)(*sent, seed, part, members)
        for part in parts
        for members in _groups(
            [r for r in recipes if (r.name, part) not in fits], parts
        )
    ]
    parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1)
    for finished in parallel(tasks) if tasks else ():
        for place, fit in finished.items():
            fit_cache.put(keys[place], fit)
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
    with threadpool_limits(1):
        # Members with the same features come together, and share their table.
        order = list(dict.fromkeys(recipe.features for recipe in recipes))
        for recipe in sorted(recipes, key=lambda each: order.index(each.features)):
            started = time.thread_time()
            own_seed = key_of(f"{seed} {recipe.name}") % 2**31
            model = fitter.fit(recipe.features, recipe.learner, own_seed)
            fitted = time.thread_time()
            if unseen is None:
                fit = Fit(None, model.to_bytes(), fitted - started, 0.0)
            else:
                spans = model.predict(unseen).moved(unseen.tokens)
                fit = Fit(spans, b"", fitted - started, time.thread_time() - fitted)
            fits[recipe.name, part] = fit
            del model  # before the next one is fitted
    return fits


def _assembled(fits: Sequence[Fit]) -> FittedMember:
    predicted = [fit.held_out for fit in fits if fit.held_out is not None]
    return FittedMember(
        fits[0].model,
        Spans.concatenate(predicted) if predicted else None,
        sum(fit.fitting_seconds for fit in fits),
        sum(fit.tagging_seconds for fit in fits),
    )
