"""The `ner_vectors` factory."""

from spacy.language import Language
from spacy.pipeline import Pipe

from spacy_ga_ensemble.core.errors import EnsembleError


@Language.factory("ner_vectors", default_config={"pipeline": None})
def make_ner_vectors(nlp: Language, name: str, pipeline: str | None) -> Pipe:
    from spacy_ga_ensemble.components.word_vectors import WordVectors

    if not pipeline:
        raise EnsembleError(
            f'{name} needs a `pipeline` with word vectors, such as "en_core_web_lg".'
        )
    return WordVectors(name, pipeline)
