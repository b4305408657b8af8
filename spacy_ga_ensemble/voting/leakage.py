"""Noticing a member that has seen the gold data."""

from collections.abc import Mapping

from spacy_ga_ensemble.core.errors import warn
from spacy_ga_ensemble.core.scoring import score
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.voting.table import MemberVotes

# Annotators seldom agree this well with each other.
_SUSPICIOUS_F1 = 0.97
_ENOUGH_ENTITIES = 30


def warn_if_trained_on(
    gold: LabelledText, votes: MemberVotes, label_map: Mapping[str, str]
) -> None:
    known = {label_map.get(label, label) for label in votes.labels}
    labels = sorted(known & set(gold.entities.labels))
    result = score(
        votes.spans.with_labels(labels, label_map),
        gold.entities.with_labels(labels),
        gold.unknown,
    )
    if result.gold >= _ENOUGH_ENTITIES and result.f1 >= _SUSPICIOUS_F1:
        warn(
            f"The member {votes.name!r} scores {100 * result.f1:.1f} F1 on the gold "
            "data, so it was probably trained on it, and will get more weight than it "
            "deserves. Learn the weights from text that it has not seen."
        )
