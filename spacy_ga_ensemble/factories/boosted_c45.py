"""The `boosted_c45_ner` factory."""

from spacy.language import Language
from spacy.pipeline import Pipe

from spacy_ga_ensemble.factories.member_factory import (
    Features,
    make_member,
    member_factory,
)


@member_factory(
    "boosted_c45_ner",
    features=[
        "gazetteers",
        "dictionaries",
        "orthography",
        "frequency",
        "phrasal",
        "contextual",
    ],
    rounds=30,
    min_leaf=5,
    confidence=0.33,
    scheme="bilou",
)
def make_boosted_c45_ner(
    nlp: Language,
    name: str,
    features: Features,
    augment: list[str],
    set_ents: bool,
    rounds: int,
    min_leaf: int,
    confidence: float,
    scheme: str,
) -> Pipe:
    from spacy_ga_ensemble.learners.boosted_c45 import BoostedC45

    learner = BoostedC45(rounds, min_leaf, confidence, scheme)
    return make_member(nlp, name, learner, features, augment, set_ents)
