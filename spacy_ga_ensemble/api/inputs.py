"""Corpora and pipelines, as the API's callers may give them."""

from collections.abc import Callable, Iterable
from os import PathLike

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.core.errors import EnsembleError, InputError
from spacy_ga_ensemble.corpus import Corpus, CorpusOptions

PathArgument = str | PathLike[str]
CorpusArgument = PathArgument | Iterable[Doc]


def docs_of(
    corpus: CorpusArgument,
    options: CorpusOptions,
    nlp: Language,
    on_read: Callable[[Corpus], None] | None = None,
) -> list[Doc]:
    """Read a path with the pipeline's tokenizer, or take Docs as they are.

    Repairs are warnings, unless `on_read` is there to show them.
    """
    if isinstance(corpus, str | PathLike):
        read = options.read(corpus, nlp.tokenizer, quiet=on_read is not None)
        if on_read is not None:
            on_read(read)
        return read
    docs = corpus if isinstance(corpus, list) else list(corpus)
    if not docs or not all(isinstance(doc, Doc) for doc in docs):
        raise EnsembleError("A corpus is a path, or at least one spaCy Doc.")
    return docs


def load_pipeline(pipeline: PathArgument | Language) -> Language:
    if isinstance(pipeline, Language):
        return pipeline
    try:
        return spacy.load(str(pipeline))
    except EnsembleError:
        raise
    except (OSError, ValueError, LookupError) as error:
        raise InputError(f"cannot load this pipeline. {error}", pipeline) from error
