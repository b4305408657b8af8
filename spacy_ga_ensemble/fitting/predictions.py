"""What a pipeline and its members find in labelled Docs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.components.member import Member
from spacy_ga_ensemble.components.vote import WeightedVote
from spacy_ga_ensemble.core.spans import OUTSIDE, Spans
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.fitting.gold import Gold
from spacy_ga_ensemble.fitting.running import without_entities


@dataclass(frozen=True, eq=False)
class Predictions:
    gold: LabelledText
    entities: Spans
    members: dict[str, Spans]  # after their label maps


def predict(nlp: Language, docs: Sequence[Doc]) -> Predictions:
    """Tag the Docs' own tokens, in their own sentences."""
    label_maps: dict[str, Mapping[str, str]] = {}
    for name, component in nlp.pipeline:
        if isinstance(component, Member):
            label_maps[name] = {}
        elif isinstance(component, WeightedVote):
            label_maps |= {
                m: component.label_maps.get(m, {}) for m in component.members
            }
            if component.weights is not None:
                voters = component.weights.electorate.members
                label_maps |= {voter.name: voter.label_map for voter in voters}
    gold = Gold(nlp, docs, [])
    tagged = list(nlp.pipe(without_entities(d, nlp.vocab, label_maps) for d in docs))
    # Span groups do not follow their tokens when a component merges or splits them.
    if any(len(after) != len(doc) for doc, after in zip(docs, tagged, strict=True)):
        found = (
            [
                doc.char_span(
                    e.start_char, e.end_char, e.label_, alignment_mode="expand"
                )
                for e in after.ents
            ]
            for doc, after in zip(docs, tagged, strict=True)
        )
        return Predictions(
            gold.labelled,
            gold.batch.from_docs(filter(None, each) for each in found),
            {},
        )
    members = {}
    for name, renamed in label_maps.items():
        if name in tagged[0].spans:  # a pruned member no longer runs
            spans = gold.batch.from_docs(doc.spans[name] for doc in tagged)
            labels = {renamed.get(label, label) for label in spans.labels} - {OUTSIDE}
            members[name] = spans.with_labels(sorted(labels), renamed)
    entities = gold.batch.from_docs(doc.ents for doc in tagged)
    return Predictions(gold.labelled, entities, members)
