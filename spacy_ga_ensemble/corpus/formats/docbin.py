"""spaCy's own binary format."""

import zlib

from spacy.tokens import DocBin

from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.typed_tables import library_errors

_CHUNK = 1 << 14


@file_format("spacy", ".spacy")
def read_docbin(source: SourceFile) -> list[DocBin]:
    with library_errors("a .spacy file", source):
        stream, size = zlib.decompressobj(), 0
        for start in range(0, len(source.data), _CHUNK):
            size += len(stream.decompress(source.data[start : start + _CHUNK]))
            source.check_unpacked(size)
        return [DocBin().from_bytes(source.data)]
