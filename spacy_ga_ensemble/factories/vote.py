"""The `weighted_vote_ner` factory."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.pipeline import Pipe

from spacy_ga_ensemble.core.errors import EnsembleError, check_member_names
from spacy_ga_ensemble.core.limits import MAX_MEMBERS
from spacy_ga_ensemble.evolution.settings import (
    SearchSettings,
    check_count,
    check_probability,
)

FACTORY = "weighted_vote_ner"


@Language.factory(
    FACTORY,
    default_config={
        "members": [],
        **asdict(SearchSettings()),
        "views": {},
        "threshold": None,
        "folds": 3,
        "seed": None,
        "overwrite": False,
        "weights": None,
        "scorer": {"@scorers": "spacy.ner_scorer.v1"},
    },
    requires=["doc.spans"],
    assigns=["doc.ents", "token.ent_iob", "token.ent_type", "doc.spans"],
    default_score_weights={
        "ents_f": 1.0,
        "ents_p": 0.0,
        "ents_r": 0.0,
        "ents_per_type": None,
    },
)
def make_weighted_vote_ner(
    nlp: Language,
    name: str,
    members: list[str],
    rule: str,
    strategy: str,
    parameters: dict[str, Any],
    fallback: bool,
    beta: float,
    min_votes: int | None,
    prune: bool | list[str],
    label_maps: dict[str, Any],
    other_labels: str,
    spans_key: str | None,
    views: dict[str, Any],
    threshold: float | None,
    folds: int,
    seed: int | None,
    overwrite: bool,
    weights: str | None,
    scorer: Callable | None,
) -> Pipe:
    from spacy_ga_ensemble.components.vote import WeightedVote

    settings = SearchSettings(
        rule=rule,
        strategy=strategy,
        parameters=parameters,
        fallback=fallback,
        beta=beta,
        min_votes=min_votes,
        prune=prune,
        label_maps=label_maps,
        other_labels=other_labels,
        spans_key=spans_key,
    )
    check_probability("threshold", threshold)
    _check_nesting(name, members, spans_key, views)
    if weights is None:
        _check_members(name, members)
        settings.check_members(tuple(members))
        _check_strategy(settings, folds)
    return WeightedVote(
        nlp,
        name,
        members=members,
        settings=settings,
        views={k: v if isinstance(v, str) else tuple(v) for k, v in views.items()},
        threshold=threshold,
        folds=folds,
        seed=seed,
        overwrite=overwrite,
        weights_file=None if weights is None else Path(weights),
        scorer=scorer,
        initializer=_initialize,
    )


def _initialize(*arguments: Any) -> None:
    """Only now, since tagging needs nothing that training imports."""
    from spacy_ga_ensemble.fitting.pipeline import initialize_vote

    initialize_vote(*arguments)


def _check_members(name: str, members: list[str]) -> None:
    if len(members) > MAX_MEMBERS:
        raise EnsembleError(f"{name} has over {MAX_MEMBERS:,} members, the limit.")
    check_member_names(members)
    if repeated := [member for member, count in Counter(members).items() if count > 1]:
        raise EnsembleError(f"{name} lists {', '.join(repeated)} more than once.")
    if name in members:
        raise EnsembleError(f"{name} cannot be one of its own members.")


def _check_nesting(
    name: str, members: list[str], spans_key: str | None, views: dict[str, Any]
) -> None:
    if spans_key in members:
        raise EnsembleError(
            f"{name} writes doc.spans[{spans_key!r}], so no member can have that name. "
            "Give the member, or the vote, another spans key."
        )
    for member, view in views.items():
        if member not in members:
            raise EnsembleError(
                f"`views` names {member}, which is no member of {name}."
            )
        is_labels = isinstance(view, list) and all(isinstance(v, str) for v in view)
        if view not in ("outermost", "innermost", "shortest") and not (
            is_labels and view
        ):
            raise EnsembleError(
                f'The view of {member} must be "outermost", "innermost", "shortest" or '
                f"a list of labels, not {view!r}."
            )


def _check_strategy(settings: SearchSettings, folds: int) -> None:
    """Now, and not after the members have been fitted."""
    if (settings.strategy, settings.parameters) != (SearchSettings.strategy, {}):
        from spacy_ga_ensemble.evolution.strategy import make_strategy

        make_strategy(settings.strategy, settings.parameters)
    if folds != 0:
        check_count("folds", folds, 2)
    elif settings.spans_key and settings.rule == "token":
        from spacy_ga_ensemble.voting.electorate import check_takes_overlaps

        check_takes_overlaps(settings.rule)
    elif settings.strategy != "majority":
        raise EnsembleError(
            f"With folds = 0 there is no vote table for {settings.strategy!r} to learn "
            'from. Set strategy = "majority", or use at least 2 folds.'
        )
