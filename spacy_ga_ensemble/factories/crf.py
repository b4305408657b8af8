"""The `crf_ner` factory."""

from spacy.language import Language
from spacy.pipeline import Pipe

from spacy_ga_ensemble.factories.member_factory import (
    Features,
    make_member,
    member_factory,
)


@member_factory(
    "crf_ner", variance=5.0, iterations=50, min_count=2, keep_easy=0.05, scheme="iob2"
)
def make_crf_ner(
    nlp: Language,
    name: str,
    features: Features,
    augment: list[str],
    set_ents: bool,
    variance: float,
    iterations: int,
    min_count: int,
    keep_easy: float,
    scheme: str,
) -> Pipe:
    from spacy_ga_ensemble.learners.crf import Crf

    learner = Crf(variance, iterations, min_count, keep_easy, scheme)
    return make_member(nlp, name, learner, features, augment, set_ents)
