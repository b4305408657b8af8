"""The `perceptron_ner` factory."""

from spacy.language import Language
from spacy.pipeline import Pipe

from spacy_ga_ensemble.factories.member_factory import (
    Features,
    make_member,
    member_factory,
)


@member_factory(
    "perceptron_ner",
    epochs=8,
    margin=30.0,
    miss_margin=60.0,
    dropout=0.2,
    scheme="bilou",
)
def make_perceptron_ner(
    nlp: Language,
    name: str,
    features: Features,
    augment: list[str],
    set_ents: bool,
    epochs: int,
    margin: float,
    miss_margin: float,
    dropout: float,
    scheme: str,
) -> Pipe:
    from spacy_ga_ensemble.learners.perceptron import Perceptron

    learner = Perceptron(epochs, margin, miss_margin, dropout, scheme)
    return make_member(nlp, name, learner, features, augment, set_ents)
