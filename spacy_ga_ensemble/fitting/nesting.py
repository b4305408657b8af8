"""What each flat member learns of gold entities that overlap."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.components.member import Member, enabled_members
from spacy_ga_ensemble.components.vote import WeightedVote
from spacy_ga_ensemble.core.errors import warn
from spacy_ga_ensemble.core.nesting import (
    INNERMOST,
    OUTERMOST,
    SHORTEST,
    View,
    in_view,
    is_flat,
)
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.evolution.strategy import make_strategy
from spacy_ga_ensemble.fitting.gold import Gold
from spacy_ga_ensemble.voting.electorate import check_takes_overlaps

# With a smaller share of the entities in overlaps, more members only cost time.
_LEAST_HIDDEN = 0.01


def spans_key_of(nlp: Language) -> str | None:
    return next(filter(None, (vote.spans_key for vote in _votes(nlp))), None)


def view_of(member: Member) -> View:
    views = (vote.views.get(member.name) for vote in _votes(member.host))
    return next(filter(None, views), OUTERMOST)


def add_inner_members(nlp: Language, vote: WeightedVote, docs: Sequence[Doc]) -> None:
    """Unless views are set, add a twin of each member and a lookup, for inner entities.

    The twins know an inner entity by its context, and the lookup by its name.
    """
    members = [each.name for each in enabled_members(nlp) if each.name in vote.members]
    if not members or not _needs_inner_views(nlp, vote, docs):
        return

    def add(name: str, view: View, factory: str, **config: Any) -> None:
        while name in (*nlp.component_names, vote.spans_key):
            name += "_"
        nlp.add_pipe(factory, name, before=vote.name, config=config)
        vote.add_member(name, view)

    configs = nlp.config.interpolate()["components"]
    for name, view in zip(members, cycle([INNERMOST, SHORTEST, INNERMOST])):
        add(f"{name}_inner", view, **configs[name] | {"set_ents": False})
    add("known_names", INNERMOST, "lookup_ner")


def warn_of_missing_views(
    nlp: Language, vote: WeightedVote, docs: Sequence[Doc]
) -> None:
    """Where the pipeline is spaCy's to build, so that no twin can be added."""
    if _needs_inner_views(nlp, vote, docs):
        warn(
            f"The members of {vote.name} learn only the outermost entities. Set its "
            '`views`, as in {"inner": "innermost"}, or use `ga-ensemble train`, which '
            "adds members for the others."
        )


def check_rule(vote: WeightedVote, gold: Spans) -> None:
    """The vote would refuse too, but only after every member has been fitted."""
    if not is_flat(gold):
        strategy = make_strategy(vote.settings.strategy, vote.settings.parameters)
        check_takes_overlaps(strategy.rule or vote.settings.rule)


def _needs_inner_views(nlp: Language, vote: WeightedVote, docs: Sequence[Doc]) -> bool:
    if vote.views or not vote.needs_table or vote.spans_key is None:
        return False
    gold = Gold(nlp, docs, [], vote.spans_key).labelled.entities
    return bool((~in_view(gold)).sum() > _LEAST_HIDDEN * len(gold))


def _votes(nlp: Language) -> list[WeightedVote]:
    return [each for _, each in nlp.components if isinstance(each, WeightedVote)]
