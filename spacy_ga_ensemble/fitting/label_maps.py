"""Giving a vote the label maps of members that are only run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.components.external.patterns import PatternMember
from spacy_ga_ensemble.components.member import enabled_members
from spacy_ga_ensemble.components.vote import WeightedVote
from spacy_ga_ensemble.evolution.settings import for_config
from spacy_ga_ensemble.fitting.gold import Gold, check_labels
from spacy_ga_ensemble.fitting.running import outside_votes
from spacy_ga_ensemble.voting.label_meanings import OnMapped, worked_out_map
from spacy_ga_ensemble.voting.table import MemberVotes


def map_outside_labels(
    nlp: Language,
    vote: WeightedVote,
    names: Collection[str],
    docs: Sequence[Doc],
    on_mapped: OnMapped | None,
) -> list[MemberVotes]:
    """Complete these members' maps, in the vote and in the config that is saved.

    Returns the votes of all that are only run, so that they need not run again.
    """
    gold = Gold(nlp, docs, [], vote.spans_key)
    check_labels(gold.labelled)
    ours = {member.name for member in enabled_members(nlp)}
    votes = outside_votes(nlp, vote, [n for n in vote.members if n not in ours], gold)
    rulers = {name for name, each in nlp.components if isinstance(each, PatternMember)}
    maps = dict(vote.label_maps)
    for each in votes:
        if each.name in names:
            other_labels = vote.settings.other_labels
            if each.name in rulers and other_labels == "auto":
                other_labels = "keep"  # whoever wrote patterns for a label wants it
            maps[each.name] = worked_out_map(
                each, gold.labelled, maps.get(each.name, {}), other_labels, on_mapped
            )
    set_label_maps(nlp, vote, maps)
    return votes


def set_label_maps(
    nlp: Language, vote: WeightedVote, maps: Mapping[str, Mapping[str, str]]
) -> None:
    vote.settings = replace(vote.settings, label_maps=maps)
    nlp.get_pipe_config(vote.name)["label_maps"] = {
        name: for_config(each) for name, each in maps.items()
    }
