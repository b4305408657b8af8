"""The paper's rivals that need new taggers, and not just the vote table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.experiments.ecoc import best_of_each_learner, ecoc_entities
from spacy_ga_ensemble.experiments.refitting import Refitting
from spacy_ga_ensemble.learners.maxent import MaxEnt
from spacy_ga_ensemble.training.fitter import Fitter, MemberRecipe
from spacy_ga_ensemble.training.querying.simulation import query_by_committee
from spacy_ga_ensemble.training.selection.candidates import candidates
from spacy_ga_ensemble.training.selection.settings import SelectionSettings
from spacy_ga_ensemble.training.selection.trials import METHODS, Trials

StageProgress = Callable[[str, int, int], None]
Ranked = Sequence[MemberRecipe]  # by held-out F1, best first
Outcome = tuple[Spans, str]  # the test text's entities, and how they came about


@dataclass(frozen=True)
class Rival:
    name: str
    title: str
    run: Callable[[Refitting, Ranked, int, StageProgress], Outcome]  # with a seed


def _ecoc(
    refitting: Refitting, ranked: Ranked, seed: int, progress: StageProgress
) -> Outcome:
    recipes = best_of_each_learner(ranked)
    data, resources, test = refitting.data, refitting.resources, refitting.test
    found = ecoc_entities(
        recipes, data, resources, test, seed, partial(progress, "ECOC")
    )
    names = ", ".join(recipe.name for recipe in recipes)
    return found, f"ECOC's binary taggers are built like {names}."


def _query_by_committee(
    refitting: Refitting, ranked: Ranked, seed: int, progress: StageProgress
) -> Outcome:
    model, labelled = query_by_committee(
        ranked,
        refitting.data,
        seed,
        refitting.resources,
        partial(progress, "Query by committee"),
        refitting.cache,
    )
    share = refitting.data.main.text.tokens_of(labelled).mean()
    return model.predict(refitting.test), (
        f"Query by committee trained {ranked[0].name} on {share:.0%} of the training "
        "tokens: half to start with, and then the sentences in dispute. It saw less "
        "text than the other rows, where the paper's saw more."
    )


def _feature_selection(
    refitting: Refitting, ranked: Ranked, seed: int, progress: StageProgress
) -> Outcome:
    """Section 7 selects for a MaxEnt tagger, among the templates of all members."""
    member = next((r for r in ranked if isinstance(r.learner, MaxEnt)), ranked[0])
    specs = candidates(spec for r in ranked for spec in refitting.templates[r.name])
    data, cache = refitting.data, refitting.cache
    trials = Trials(member, specs, data, seed=seed, cache=cache, progress=progress)
    choice = METHODS.get("ga")(trials, SelectionSettings(seed=seed))[0]
    fitter = Fitter(data.with_variants(member.variants))
    model = fitter.fit(trials.recipe(choice.mask).features, member.learner, seed)
    return model.predict(refitting.test), (
        f"Feature selection kept {choice.mask.sum()} of {len(specs)} templates, for "
        f"the learner of {member.name}."
    )


ECOC = Rival("ecoc", "ECOC", _ecoc)
QBC = Rival("qbc", "Query by committee", _query_by_committee)
FEATURE_SELECTION = Rival("select-features", "GA feature selection", _feature_selection)
