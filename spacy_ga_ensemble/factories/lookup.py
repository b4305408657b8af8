"""The `lookup_ner` factory."""

from spacy.language import Language
from spacy.pipeline import Pipe

from spacy_ga_ensemble.factories.member_factory import (
    Features,
    make_member,
    member_factory,
)


@member_factory("lookup_ner", features=[{"name": "folded_words", "window": [0, 0]}])
def make_lookup_ner(
    nlp: Language, name: str, features: Features, augment: list[str], set_ents: bool
) -> Pipe:
    from spacy_ga_ensemble.learners.lookup import Lookup

    return make_member(nlp, name, Lookup(), features, augment, set_ents)
