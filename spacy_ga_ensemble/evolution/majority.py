"""The weights of a vote that has learned nothing."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from spacy_ga_ensemble.core.nesting import ANY_OVERLAP
from spacy_ga_ensemble.core.spans import OUTSIDE, Spans
from spacy_ga_ensemble.evolution.settings import SearchSettings
from spacy_ga_ensemble.voting.electorate import Electorate, Voter
from spacy_ga_ensemble.voting.tally import majority_tally
from spacy_ga_ensemble.voting.weights import Weights


def majority_weights(
    spans: Mapping[str, Spans],
    known: Mapping[str, Sequence[str] | None],
    settings: SearchSettings,
) -> Weights:
    """A member whose labels are not `known` votes on all that any member proposed."""
    maps = {name: settings.label_maps.get(name, {}) for name in spans}

    def meant(name: str, labels: Sequence[str]) -> frozenset[str]:
        return frozenset(maps[name].get(own, own) for own in labels) - {OUTSIDE}

    proposed = {name: meant(name, found.labels) for name, found in spans.items()}
    everything = frozenset[str]().union(*proposed.values())
    members: list[tuple[Any, ...]] = []
    for name in spans:
        own = known[name]
        labels = everything if own is None else meant(name, own) | proposed[name]
        members.append((name, labels, *maps[name].items()))
    return _weights(
        tuple(members), settings.rule, settings.min_votes, bool(settings.spans_key)
    )


@lru_cache(maxsize=256)
def _weights(
    members: tuple[tuple[Any, ...], ...], rule: str, min_votes: int | None, nested: bool
) -> Weights:
    """Each member is its name, its labels and then the items of its label map."""
    voters = tuple(Voter(name, known, dict(pairs)) for name, known, *pairs in members)
    labels = tuple({label for voter in voters for label in voter.labels})
    overlaps = ANY_OVERLAP if nested else frozenset()
    return Weights(
        majority_tally(Electorate(rule, labels, voters, min_votes, overlaps))
    )
