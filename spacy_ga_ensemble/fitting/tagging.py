"""Runs a pipeline on labelled Docs, and keeps each member's votes and time."""

import time
from collections.abc import Sequence

from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.components.member import Member
from spacy_ga_ensemble.components.vote import WeightedVote
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.documents.annotations import annotated_text
from spacy_ga_ensemble.documents.batching import batches
from spacy_ga_ensemble.documents.doc_batch import DocBatch
from spacy_ga_ensemble.documents.groups import read_groups
from spacy_ga_ensemble.fitting.gold import Gold
from spacy_ga_ensemble.fitting.running import run_component, without_entities
from spacy_ga_ensemble.voting.table import MemberVotes
from spacy_ga_ensemble.voting.trial import Trial


def pipeline_trial(nlp: Language, vote: WeightedVote, docs: Sequence[Doc]) -> Trial:
    """Pruned members run too, though the vote ignores them."""
    gold = Gold(nlp, docs, [])
    components = [
        (getattr(component, "key", name), component)
        for name, component in nlp.components
        if name in nlp.pipe_names or getattr(component, "key", name) in vote.members
    ]
    seconds = dict.fromkeys(vote.members, 0.0)
    tagged: list[Doc] = []
    for some in batches(without_entities(d, nlp.vocab, vote.members) for d in docs):
        for name, component in components:
            started = time.process_time()
            some = run_component(component, some)
            seconds[name] = seconds.get(name, 0.0) + time.process_time() - started
        tagged += some

    ours = {n: c for n, c in components if isinstance(c, Member) and n in vote.members}
    sample = next(batches(doc for doc in tagged if doc.text.strip()), [])
    if sample:
        text = _annotated(sample, DocBatch(sample), list(ours.values()))
        for name, member in ours.items():
            seconds[name] = (
                _seconds_alone(member, text) * len(gold.batch.text) / len(text)
            )
    members = []
    for name in vote.members:
        spans = read_groups(tagged, name, gold.batch)
        labels = vote.known_labels(name, tagged[0])
        if labels is None:
            labels = tuple(sorted({*spans.labels, *gold.labelled.entities.labels}))
        members.append(MemberVotes(name, labels, spans, 0.0, seconds[name]))
    return Trial(
        gold.labelled,
        _annotated(tagged, gold.batch, list(ours.values())),
        tuple(members),
        gold.batch.from_docs(doc.ents for doc in tagged),
    )


def _annotated(docs: Sequence[Doc], batch: DocBatch, members: Sequence[Member]) -> Text:
    names = {name for member in members for name in member.features.annotations}
    return annotated_text(docs, batch, names, "the members")


def _seconds_alone(member: Member, text: Text) -> float:
    """In a pipeline, the first member pays for the features that the others share."""
    started = time.process_time()
    member.trained_model.predict(Batch(text))
    return time.process_time() - started
