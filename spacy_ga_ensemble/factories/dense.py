"""The `dense_ner` factory."""

from spacy.language import Language
from spacy.pipeline import Pipe

from spacy_ga_ensemble.factories.member_factory import (
    Features,
    make_member,
    member_factory,
)


@member_factory(
    "dense_ner",
    inputs=["encoder"],
    epochs=6,
    width=128,
    margin=3.0,
    miss_margin=3.0,
    dropout=0.3,
    scheme="bilou",
)
def make_dense_ner(
    nlp: Language,
    name: str,
    features: Features,
    augment: list[str],
    set_ents: bool,
    inputs: list[str],
    epochs: int,
    width: int,
    margin: float,
    miss_margin: float,
    dropout: float,
    scheme: str,
) -> Pipe:
    from spacy_ga_ensemble.learners.head import HeadCrf

    learner = HeadCrf(
        epochs, width, margin, miss_margin, dropout, scheme, tuple(inputs)
    )
    return make_member(nlp, name, learner, features, augment, set_ents)
