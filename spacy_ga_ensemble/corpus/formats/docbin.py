"""spaCy's own binary format."""

import zlib
from collections.abc import Iterator

from spacy.tokens import DocBin

from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.source import SourceFile

_CHUNK = 1 << 14


def _is_docbin(source: SourceFile) -> bool:
    return source.suffix == ".spacy"


@file_format("spacy", recognises=_is_docbin, order=0, has_lines=False)
def read_docbin(source: SourceFile) -> Iterator[DocBin]:
    try:
        _check_size(source)
        docs = DocBin().from_bytes(source.data)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AssertionError, zlib.error):
        raise source.error("this is not a .spacy file, or it is damaged.") from None
    yield docs


def _check_size(source: SourceFile) -> None:
    stream, size = zlib.decompressobj(), 0
    for start in range(0, len(source.data), _CHUNK):
        size += len(stream.decompress(source.data[start : start + _CHUNK]))
        source.check_unpacked(size)
