"""spaCy's own binary format."""

from collections.abc import Iterator

from spacy.tokens import DocBin

from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.source import SourceFile


@file_format("spacy", recognises=lambda source: source.suffix == ".spacy", order=0)
def read_docbin(source: SourceFile) -> Iterator[DocBin]:
    data = source.path.read_bytes()
    try:
        docs = DocBin().from_bytes(data)
    except (ValueError, LookupError, TypeError, AssertionError):
        raise source.error("this is not a .spacy file, or it is damaged.") from None
    yield docs
