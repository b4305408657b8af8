"""The label maps of what is only run: outside members, and a teacher."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from spacy.language import Language
from spacy.pipeline import SpanRuler
from spacy.tokens import Doc

from spacy_ga_ensemble.components.external.patterns import PatternMember
from spacy_ga_ensemble.components.member import enabled_members
from spacy_ga_ensemble.components.member_labels import group_of
from spacy_ga_ensemble.components.vote import WeightedVote
from spacy_ga_ensemble.core.errors import warn
from spacy_ga_ensemble.documents.entities import entity_setters
from spacy_ga_ensemble.evolution.settings import for_config
from spacy_ga_ensemble.fitting.gold import Gold, check_labels
from spacy_ga_ensemble.fitting.running import outside_votes, pipeline_trial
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
    rulers, maps = rulers_in(nlp), dict(vote.label_maps)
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


def teacher_map(
    teacher: Language,
    gold: Sequence[Doc],
    gold_labels: Collection[str],
    given: Mapping[str, str],
    spans_key: str | None,
) -> dict[str, str]:
    """`given`, with the labels that the gold lacks worked out as a member's are."""
    known = {label.casefold() for label in (*gold_labels, *given)}
    setters = [teacher.pipe_labels.get(name, ()) for name in entity_setters(teacher)]
    others = {
        label for own in setters for label in own if label.casefold() not in known
    }
    if not others:
        return dict(given)
    trial = pipeline_trial(teacher, gold, spans_key=spans_key)
    # A label that it never gave on the gold is left out, as nothing shows its meaning.
    votes = MemberVotes("the teacher", (), trial.entities)
    found = worked_out_map(votes, trial.gold, {}, "drop")
    renamed = {old: found[old] for old in sorted(others.intersection(found))}
    if renamed:
        warn(
            "The teacher's labels take the names of the gold entities that they fall "
            f"on: {', '.join(f'{old} as {new}' for old, new in renamed.items())}. "
            "--label-map overrides that."
        )
    return {**renamed, **given}


def rulers_in(nlp: Language) -> set[str]:
    """The members that are rules, by the span groups that a vote knows them by."""
    return {
        group_of(name, component)
        for name, component in nlp.components
        if isinstance(component, PatternMember | SpanRuler)
    }


def set_label_maps(
    nlp: Language, vote: WeightedVote, maps: Mapping[str, Mapping[str, str]]
) -> None:
    vote.settings = replace(vote.settings, label_maps=maps)
    nlp.get_pipe_config(vote.name)["label_maps"] = {
        name: for_config(each) for name, each in maps.items()
    }
