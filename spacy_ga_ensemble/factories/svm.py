"""The `svm_ner` factory."""

from spacy.language import Language
from spacy.pipeline import Pipe

from spacy_ga_ensemble.factories.member_factory import (
    Features,
    make_member,
    member_factory,
)


@member_factory(
    "svm_ner",
    cost=0.07,
    degree=1,
    pairwise=False,
    min_count=1,
    keep_easy=0.05,
    beam=5,
    scheme="bilou",
)
def make_svm_ner(
    nlp: Language,
    name: str,
    features: Features,
    augment: list[str],
    set_ents: bool,
    cost: float,
    degree: int,
    pairwise: bool,
    min_count: int,
    keep_easy: float,
    beam: int,
    scheme: str,
) -> Pipe:
    from spacy_ga_ensemble.learners.svm import Svm

    learner = Svm(cost, degree, pairwise, min_count, keep_easy, beam, scheme)
    return make_member(nlp, name, learner, features, augment, set_ents)
