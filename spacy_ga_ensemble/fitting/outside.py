"""The votes of members that are only run: rulers, pretrained models, saved output."""

import time
from collections.abc import Sequence

from spacy.language import Language

from spacy_ga_ensemble.components.member import Member
from spacy_ga_ensemble.components.vote import WeightedVote
from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.documents.groups import read_groups
from spacy_ga_ensemble.fitting.gold import Gold
from spacy_ga_ensemble.fitting.running import run_component, without_entities
from spacy_ga_ensemble.voting.table import MemberVotes


def outside_votes(
    nlp: Language, vote: WeightedVote, names: Sequence[str], gold: Gold
) -> list[MemberVotes]:
    """Run what precedes the vote, apart from the members that are being fitted."""
    if not names:
        return []
    docs = [without_entities(doc, nlp.vocab, keep=names) for doc in gold.docs]
    seconds: dict[str, float] = {}
    for name, component in nlp.components:
        if component is vote:
            break
        if isinstance(component, Member) and name not in names:
            continue
        started = time.process_time()
        docs = run_component(component, docs)
        seconds[getattr(component, "key", name)] = time.process_time() - started
    votes = []
    for name in names:
        if any(name not in doc.spans for doc in docs):
            raise EnsembleError(
                f"{vote.name} has the member {name!r}, but nothing before it writes "
                f"doc.spans[{name!r}]. The components are: "
                f"{', '.join(nlp.component_names)}."
            )
        spans = read_groups(docs, name, gold.batch)
        if lost := sum(doc.spans[name].attrs.get("unaligned", 0) for doc in docs):
            warn(f"{lost:,} spans of the member {name!r} do not align with the tokens.")
        labels = vote.known_labels(name, docs[0])
        if labels is None:
            labels = tuple(sorted({*spans.labels, *gold.labelled.entities.labels}))
        votes.append(MemberVotes(name, labels, spans, 0.0, seconds.get(name, 0.0)))
    return votes
