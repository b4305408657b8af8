"""What an outside member has learned from, and votes that do not rest on that."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from spacy.language import Language
from spacy.pipeline import SpanRuler

from spacy_ga_ensemble.core.arrays import Ints, owners_of
from spacy_ga_ensemble.core.errors import InputError, warn
from spacy_ga_ensemble.core.folds import NOTABLE_SHARE
from spacy_ga_ensemble.core.scoring import score
from spacy_ga_ensemble.core.spans import Spans, in_view, is_flat
from spacy_ga_ensemble.core.text import LabelledText, Text
from spacy_ga_ensemble.pipeline.external import ExternalMember
from spacy_ga_ensemble.pipeline.member import group_of
from spacy_ga_ensemble.pipeline.token_map import without_entities
from spacy_ga_ensemble.pipeline.weighted_vote import WeightedVote
from spacy_ga_ensemble.pipeline.work_folder import saved_table, work_of
from spacy_ga_ensemble.training.gold import Gold
from spacy_ga_ensemble.training.trials import outside_votes
from spacy_ga_ensemble.voting.label_maps import inferred_map
from spacy_ga_ensemble.voting.leakage import DOUBTFUL_F1
from spacy_ga_ensemble.voting.search import SearchResult
from spacy_ga_ensemble.voting.table import MemberVotes, Trial
from spacy_ga_ensemble.voting.weights_file import WEIGHTS_FILE, load_weights


def fair_votes(
    nlp: Language,
    vote: WeightedVote,
    names: Sequence[str],
    gold: Gold,
    folds: Ints | None = None,  # a dev set has none
) -> list[MemberVotes]:
    """`outside_votes`, with held-out ones wherever a member has learned the text.

    A member that still looks as if it had also tags a disguised copy.
    """
    rulers = {group_of(n, c) for n, c in nlp.components if isinstance(c, SpanRuler)}
    components, text, fair = dict(nlp.components), gold.labelled.text, []
    for votes in outside_votes(nlp, vote, names, gold):
        member, saved_f1 = components.get(votes.name), None
        if isinstance(member, ExternalMember) and member.folder:
            saved_f1 = _saved_f1(member.folder)
            if own := training_trial(member.folder):
                if (places_in(own.text, text) < 0).mean() >= NOTABLE_SHARE:
                    saved_f1 = None
                votes = _held_out(votes, text, own, member.label_map)
                votes = replace(votes, saved_f1=saved_f1)
        if votes.name in rulers:
            votes = replace(votes, is_rules=True)
        elif member and folds is not None and _f1(votes, gold.labelled) >= DOUBTFUL_F1:
            (again,) = outside_votes(
                nlp, vote, [votes.name], _disguised(nlp, gold, folds)
            )
            votes = replace(votes, disguised=again.spans, saved_f1=saved_f1)
        fair.append(votes)
    return fair


def _f1(votes: MemberVotes, gold: LabelledText) -> float:
    """On the labels that it knows, by whatever name."""
    label_map = inferred_map(votes, gold, {}, "drop")
    labels = sorted({*label_map.values()} & {*gold.entities.labels})
    found = votes.spans.with_labels(labels, label_map)
    return score(found, gold.entities.with_labels(labels), gold.unknown).f1


def _saved_f1(pipeline: Path) -> float | None:
    for file in sorted(pipeline.glob(f"*/{WEIGHTS_FILE}")):
        with suppress(InputError, OSError):
            search = SearchResult.of(load_weights(file))
            if search and (
                kept := {**search.members, **search.strategies}.get(search.kept)
            ):
                return None if search.estimates else kept.f1
    return None


def _disguised(nlp: Language, gold: Gold, folds: Ints) -> Gold:
    """The text with each word that only one fold has respelt, in the same shape.

    Those words are new to the members that are fitted here, and now to any other too.
    """
    text, folds_of = gold.labelled.text, defaultdict(set)
    owners = folds[owners_of(text.sentence_bounds)].tolist()
    for word, fold in zip(text.words.to_list(), owners, strict=True):
        folds_of[word.casefold()].add(fold)
    alike = defaultdict(list)
    for character in sorted(set("".join(text.words.distinct))):
        if character.isalnum():
            alike[unicodedata.category(character)].append(character)
    following = {
        ord(character): own[(i + 1) % len(own)]
        for own in alike.values()
        for i, character in enumerate(own)
    }

    def respell(word: str) -> str:
        is_rare = len(folds_of[word.casefold()]) == 1
        return word.translate(following) if is_rare else word

    docs = [without_entities(doc, nlp.vocab, respell=respell) for doc in gold.docs]
    return Gold(nlp, docs, [])


def training_trial(pipeline: Path) -> Trial | None:
    """Its training text as it tagged it when held out, if its work folder has that."""
    for file in sorted(pipeline.glob(f"*/{WEIGHTS_FILE}")):
        # The pipeline is of use without them, and its scores can still give it away.
        with suppress(InputError, OSError):
            weights, work = load_weights(file), work_of(pipeline, None)
            if weights.table and (
                table := saved_table(work, [weights.table], needed=False)
            ):
                table = table.select(~table.dev_sentences)
                text = table.corpus.text
                return Trial(table.corpus, text, (), weights.vote(table.spans, text))
    return None


def places_in(other: Text, text: Text) -> Ints:
    """For each sentence of `text`, the same one in `other`, or -1."""
    places = {sentence: i for i, sentence in enumerate(other.sentences())}
    return np.array([places.get(each, -1) for each in text.sentences()], np.int32)


def _held_out(
    votes: MemberVotes, text: Text, own: Trial, label_map: dict[str, str]
) -> MemberVotes:
    """Where the member has learned the text, what it said before it had."""
    places = places_in(own.text, text)
    # The same words in other tokens cannot take its votes.
    places[
        np.diff(own.text.sentence_bounds)[places] != np.diff(text.sentence_bounds)
    ] = -1
    if (places < 0).all():
        return votes
    warn(
        f"The member {votes.name!r} was trained on {(places >= 0).sum():,} of these "
        f"{len(places):,} sentences. There, it is scored and weighed by the held-out "
        "votes in its work folder."
    )
    earlier = own.entities.with_labels(votes.labels, label_map)
    # A span that runs on into the next sentence has no place here.
    ends = own.text.sentence_bounds[
        own.text.sentence_bounds.searchsorted(earlier.starts, "right")
    ]
    earlier = earlier.take(earlier.ends <= ends)
    if is_flat(votes.spans):
        earlier = earlier.take(in_view(earlier))
    starts, own_starts = text.sentence_bounds, own.text.sentence_bounds
    firsts = earlier.starts.searchsorted(own_starts)
    parts = [
        earlier.take(np.arange(firsts[j], firsts[j + 1], dtype=np.int32)).shifted(
            starts[i] - own_starts[j]
        )
        for i, j in enumerate(places.tolist())
        if j >= 0
    ]
    fresh = votes.spans.take(~votes.spans.touching(text.tokens_of(places >= 0)))
    return replace(votes, spans=Spans.concatenate([fresh, *parts]))
