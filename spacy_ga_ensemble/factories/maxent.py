"""The `maxent_ner` factory."""

from spacy.language import Language
from spacy.pipeline import Pipe

from spacy_ga_ensemble.factories.member_factory import (
    Features,
    make_member,
    member_factory,
)


@member_factory(
    "maxent_ner",
    variance=20.0,
    iterations=15,
    min_count=2,
    keep_easy=0.05,
    beam=5,
    scheme="bilou",
)
def make_maxent_ner(
    nlp: Language,
    name: str,
    features: Features,
    augment: list[str],
    set_ents: bool,
    variance: float,
    iterations: int,
    min_count: int,
    keep_easy: float,
    beam: int,
    scheme: str,
) -> Pipe:
    from spacy_ga_ensemble.learners.maxent import MaxEnt

    learner = MaxEnt(variance, iterations, min_count, keep_easy, beam, scheme)
    return make_member(nlp, name, learner, features, augment, set_ents)
