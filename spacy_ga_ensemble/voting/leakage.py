"""Finding the gold that a member has learned from, by its score there.

On such text a member looks nearly perfect. It would take the whole vote, and then do
no better than usual on new text. Nor may it get an equal share, since it may be far
better than the others. So it is weighed on other text, or else on a disguised copy.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, owners_of
from spacy_ga_ensemble.core.errors import either, warn
from spacy_ga_ensemble.core.scoring import Score, score
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.corpus.label_maps import MemberMaps, mapped_labels
from spacy_ga_ensemble.voting.settings import SearchSettings
from spacy_ga_ensemble.voting.table import MemberVotes, VoteTable

# Annotators seldom agree this well with each other.
SUSPICIOUS_F1 = 0.97
# From here on, a score is suspicious if there is another sign too.
DOUBTFUL_F1 = 0.8
# Such signs: this many times its errors in its own record, or on the disguised copy.
_RECORD_ERRORS, _DISGUISED_ERRORS = 2, 5
ENOUGH_ENTITIES = 30
# Members that learned from the same text, and trail by this much, have nothing to add.
_CLEAR_LEAD = 0.1
# A fair score this near to a suspicious one shows that the task is easy.
_NEAR = 0.05
_NO_SCORE = (
    "No score is given, since a member seems to have learned from this gold. It now "
    "has no more say than the others, however good it is. To weigh it, give text that "
    "it has not seen, such as a dev set."
)


_DISGUISED = (
    "A member seems to have learned from this gold, so it was weighed on a copy with "
    "the rare words respelt. That gives no fair score. "
)


class FairPart(NamedTuple):
    table: VoteTable | None  # None if no text is fit to learn weights from
    cautions: list[str]
    leader: str | None = None  # a member that should decide alone
    unscored: str | None = None  # why only a dev set may be scored


def fair_part(table: VoteTable, settings: SearchSettings) -> FairPart:
    """The text that no member seems to have learned, or else what stands in for it."""
    suspects = []
    fair, cautions = np.ones(len(table.folds), bool), []
    for name, f1, folds, is_credible in _suspects(table, settings.label_maps):
        learned = np.isin(table.folds, folds)
        part = "" if (learned | table.dev_sentences).all() else "part of "
        finding = (
            f"The member {name!r} scores {100 * f1:.1f} F1 on {part}the gold data, so "
            "it was probably trained on it."
        )
        if is_credible or not settings.fallback:
            warn(f"{finding} If so, it gets more weight than it deserves.")
            cautions.append(f"If {name} has seen this gold, the scores are too high.")
        else:
            fair &= ~learned
            suspects.append(name)
            trusting = either(command="--no-fallback", python="`fallback=False`")
            warn(
                f"{finding} Its votes there give no weight or score. If the member "
                f"really is that good, give {trusting} to `evolve` or `combine`."
            )
    leads = _leads(table, settings.label_maps)
    leader = next((n for n, (_, lead) in leads.items() if lead >= _CLEAR_LEAD), None)
    if table.dev_sentences.any():  # which shows more than any record
        leader = None
    if fair.all():
        return FairPart(table, cautions, leader)
    if len((rest := table.select(fair)).corpus.entities) < ENOUGH_ENTITIES:
        members, train = list(table.members), table.corpus.text.tokens_of(~fair)
        for i, votes in enumerate(members):
            if votes.name not in suspects:
                continue
            # Remembered contexts flatter it there, so its own record goes first.
            if votes.disguised is None or leads.get(votes.name, (1, 1))[0] < _NEAR:
                return FairPart(None, [_NO_SCORE])
            parts = [
                votes.disguised.take(votes.disguised.touching(train)),
                votes.spans.take(~votes.spans.touching(train)),
            ]
            members[i] = replace(votes, spans=Spans.concatenate(parts))
        disguised = replace(table, members=tuple(members))
        return FairPart(disguised, cautions, leader, _DISGUISED)
    used = (
        f"Only {fair.sum():,} of the {len(fair):,} sentences were used, since a member "
        "seems to have learned from the others."
    )
    return FairPart(rest, [*cautions, used])


def _leads(table: VoteTable, label_maps: MemberMaps) -> dict[str, tuple[float, float]]:
    """Of each member with a record of its own: over the fitted ones, and over all."""
    gold, f1 = table.corpus, {}
    recorded = [votes.name for votes in table.members if votes.saved_f1]
    for votes in table.members if recorded else ():
        spans = votes.spans.with_labels(
            gold.entities.labels, label_maps.get(votes.name)
        )
        here = score(spans, gold.entities, gold.unknown).f1
        f1[votes.name] = min(here, votes.saved_f1 or 1)
    fitted = [votes.name for votes in table.members if votes.is_fitted]

    def lead(name: str, over: Iterable[str]) -> float:
        return f1[name] - max((f1[n] for n in over if n != name), default=0)

    return {name: (lead(name, fitted), lead(name, f1)) for name in recorded}


def scores_by_fold(found: Spans, gold: LabelledText, folds: Ints) -> list[Score]:
    """On the labels that `found` is indexed by."""
    owners = folds[owners_of(gold.text.sentence_bounds)]
    both = found, gold.entities.with_labels(found.labels)
    return [
        score(ours, theirs, gold.unknown)
        for fold in range(folds.max() + 1)
        for ours, theirs in [(s.take(owners[s.starts] == fold) for s in both)]
    ]


def _suspects(
    table: VoteTable, label_maps: MemberMaps
) -> Iterator[tuple[str, float, list[int], bool]]:
    """Each one's name, its F1 on the folds in doubt, those, and whether it is credible.

    Only members that were not fitted are in doubt, and never on a dev set.
    """
    train = table.select(~table.dev_sentences)
    gold = train.corpus

    def scores(votes: MemberVotes, labels: list[str]) -> list[Score]:
        spans = votes.spans.with_labels(labels, label_maps.get(votes.name))
        return scores_by_fold(spans, gold, train.folds)

    for votes in (member for member in train.members if not member.is_fitted):
        known = mapped_labels(votes.labels, label_maps.get(votes.name, {}))
        labels = sorted(known & {*gold.entities.labels})
        own = scores(votes, labels)
        folds, overall = _suspicious_folds(own), sum(own, Score())
        if votes.disguised is not None and overall.gold >= ENOUGH_ENTITIES:
            hidden = sum(scores(replace(votes, spans=votes.disguised), labels), Score())
            unseen = max(
                (1 - (votes.saved_f1 or 1)) / _RECORD_ERRORS,
                (1 - hidden.f1) / _DISGUISED_ERRORS,
            )
            if 1 - overall.f1 < unseen:
                folds = list(range(len(own)))
        if not folds:
            continue
        f1 = _total(own, folds).f1
        rivals = [
            (m, _total(scores(m, labels), folds).f1)
            for m in train.members
            if m is not votes
        ]
        fair = [theirs for m, theirs in rivals if m.is_fitted or theirs < SUSPICIOUS_F1]
        # Where all are in doubt, none gains on another.
        is_easy = max(*fair or [f1], votes.saved_f1 or 0) >= f1 - _NEAR
        is_specialist = 2 * sum(each.gold for each in own) < len(gold.entities)
        # Rules, or a specialist in a few labels, may well be right every time.
        yield votes.name, f1, folds, is_easy or is_specialist or votes.is_rules


def _suspicious_folds(scores: list[Score]) -> list[int]:
    """All of them, or those that stand out, as when the gold has grown since."""

    def is_suspicious(each: Score) -> bool:
        return each.gold >= ENOUGH_ENTITIES and each.f1 >= SUSPICIOUS_F1

    if is_suspicious(sum(scores, Score())):
        return list(range(len(scores)))
    if all(each.f1 >= SUSPICIOUS_F1 - 2 * _NEAR for each in scores if each.gold):
        return []
    return [fold for fold, each in enumerate(scores) if is_suspicious(each)]


def _total(scores: list[Score], folds: list[int]) -> Score:
    return sum((scores[fold] for fold in folds), Score())
