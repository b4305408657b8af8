"""The `ner_encoder` factory."""

from spacy.language import Language
from spacy.pipeline import Pipe

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.evolution.settings import check_count

DEFAULT_LAYERS = 6


@Language.factory(
    "ner_encoder",
    default_config={
        "model": None,
        "layers": DEFAULT_LAYERS,
        "revision": None,
        "threads": 1,
    },
)
def make_ner_encoder(
    nlp: Language,
    name: str,
    model: str | None,
    layers: int,
    revision: str | None,
    threads: int,
) -> Pipe:
    from spacy_ga_ensemble.components.encoder import FrozenEncoder

    if not model:
        raise EnsembleError(
            f"{name} needs a `model`: a folder, or a name on the Hugging Face hub such "
            'as "FacebookAI/roberta-base".'
        )
    check_count("layers", layers, 1)
    check_count("threads", threads, 1)
    return FrozenEncoder(name, model, layers=layers, revision=revision, threads=threads)
