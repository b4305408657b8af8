"""spaCy's own binary format, with each text's id in `doc.user_data["id"]`."""

import struct
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any, BinaryIO

import srsly
from spacy.tokens import DocBin
from srsly.msgpack import Packer

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.writing.formats import output_format
from spacy_ga_ensemble.writing.tagged import TaggedText

# A DocBin is a compressed msgpack map. Its other values run on from Doc to Doc.
_SETTINGS = ("version", "attrs")
# msgpack's marks for values whose size follows in 32 bits.
_BYTES, _LIST, _MAP = 0xC6, 0xDD, 0xDF
_BLOCK = 1 << 20


def _join(parts: Iterable[bytes], file: BinaryIO) -> None:
    """`DocBin.merge` would hold every Doc, so each value waits in a file instead."""
    empty = _unpacked(DocBin(store_user_data=True).to_bytes())
    sizes = Counter[str]()
    # `msgpack_dumps` looks through every package's entry points at each call.
    packer = Packer(use_bin_type=True)
    with ExitStack() as stack:
        spools = {
            key: stack.enter_context(TemporaryFile())
            for key in empty
            if key not in _SETTINGS
        }
        for values in map(_unpacked, parts):
            for key, spool in spools.items():
                value = values[key]
                sizes[key] += len(value)
                if sizes[key] >> 32:
                    raise EnsembleError(
                        "This is more text than one .spacy file can hold. Split the "
                        "input, or write .jsonl."
                    )
                if isinstance(value, list):
                    value = b"".join(map(packer.pack, value))
                spool.write(value)
        compressor = zlib.compressobj()
        for block in _packed(empty, spools, sizes):
            file.write(compressor.compress(block))
        file.write(compressor.flush())


def _unpacked(data: bytes) -> dict[str, Any]:
    return dict(srsly.msgpack_loads(zlib.decompress(data)))


def _packed(
    empty: dict[str, Any], spools: Mapping[str, IO[bytes]], sizes: Counter[str]
) -> Iterator[bytes]:
    yield struct.pack(">BI", _MAP, len(empty))
    for key, value in empty.items():
        yield srsly.msgpack_dumps(key)
        if key in spools:
            mark = _LIST if isinstance(value, list) else _BYTES
            yield struct.pack(">BI", mark, sizes[key])
            spools[key].seek(0)
            yield from iter(partial(spools[key].read, _BLOCK), b"")
        else:
            yield srsly.msgpack_dumps(value)


@output_format(".spacy", join=_join, marks_unknown=True)
def encode_docbin(texts: Sequence[TaggedText]) -> bytes:
    """A Doc that was cut into several texts is stored whole, under the first's id."""
    docs = DocBin(store_user_data=True)
    for text in texts:
        assert text.tokens is not None
        if text.tokens.start == 0:
            doc = text.tokens.doc
            # Other components may keep there what msgpack cannot store.
            theirs, doc.user_data = doc.user_data, {"id": _storable(text.id)}
            docs.add(doc)
            doc.user_data = theirs
    return docs.to_bytes()


def _storable(name: object) -> object:
    if name is None or (isinstance(name, int) and name.bit_length() < 64):
        return name
    return str(name).encode(errors="backslashreplace").decode()
