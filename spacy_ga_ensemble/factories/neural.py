"""The `neural_ner` factory."""

from spacy.language import Language
from spacy.pipeline import Pipe

from spacy_ga_ensemble.factories.member_factory import (
    Features,
    make_member,
    member_factory,
)


@member_factory(
    "neural_ner",
    epochs=7,
    width=32,
    margin=2.0,
    miss_margin=3.0,
    dropout=0.2,
    scheme="bilou",
)
def make_neural_ner(
    nlp: Language,
    name: str,
    features: Features,
    augment: list[str],
    set_ents: bool,
    epochs: int,
    width: int,
    margin: float,
    miss_margin: float,
    dropout: float,
    scheme: str,
) -> Pipe:
    from spacy_ga_ensemble.learners.neural import NeuralCrf

    learner = NeuralCrf(epochs, width, margin, miss_margin, dropout, scheme)
    return make_member(nlp, name, learner, features, augment, set_ents)
