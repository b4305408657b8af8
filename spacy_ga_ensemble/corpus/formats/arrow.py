"""Parquet and Arrow, with the names that a Hugging Face dataset gives its tags."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.records import Record
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tabular import read_values
from spacy_ga_ensemble.corpus.typed_tables import library_errors

# The least that a value takes in memory, however well it packs.
_VALUE_BYTES = 8
_STRINGS = ("string", "large_string", "binary", "large_binary")
# A Zstandard or LZ4 frame. Arrow puts its unpacked size in the eight bytes before it.
_COMPRESSED = re.compile(rb"(?<=\0\0)(?:\x28\xb5\x2f\xfd|\x04\x22\x4d\x18)")


@file_format("parquet", ".parquet", ".pq")
def read_parquet(source: SourceFile) -> Iterable[Record]:
    return read_values(enumerate(parquet_rows(source), 1), source)


@file_format("arrow", ".arrow", ".arrows", ".feather")
def read_arrow(source: SourceFile) -> Iterable[Record]:
    return read_values(enumerate(arrow_rows(source), 1), source)


def parquet_rows(source: SourceFile) -> list[Any]:
    with library_errors("a Parquet file", source):
        from pyarrow import BufferReader, parquet

        file = parquet.ParquetFile(BufferReader(source.data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        columns = [g.column(i) for g in groups for i in range(g.num_columns)]
        source.check_unpacked(sum(each.total_uncompressed_size for each in columns))
        source.check_unpacked(_VALUE_BYTES * sum(each.num_values for each in columns))
        # As dictionaries, repeated strings can be measured before they take memory.
        paths = list({each.path_in_schema for each in columns})
        file = parquet.ParquetFile(BufferReader(source.data), read_dictionary=paths)
        tables = map(file.read_row_group, range(file.num_row_groups))
        batches = (batch for table in tables for batch in table.to_batches())
        return _rows(batches, file.schema_arrow, source)


def arrow_rows(source: SourceFile) -> list[Any]:
    with library_errors("an Arrow file", source):
        from pyarrow import ipc

        starts = (found.start() for found in _COMPRESSED.finditer(source.data))
        sizes = (source.data[at - 8 : at] for at in starts if at % 8 == 0)
        source.check_unpacked(sum(int.from_bytes(size, "little") for size in sizes))
        if source.data.startswith(b"ARROW1"):
            file = ipc.open_file(source.data)
            batches = map(file.get_batch, range(file.num_record_batches))
        else:
            file = batches = ipc.open_stream(source.data)
        return _rows(batches, file.schema, source)


def _rows(batches: Iterator[Any], schema: Any, source: SourceFile) -> list[Any]:
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features") or {}
    named = {name: each for name, each in features.items() if "ClassLabel" in str(each)}
    if named:
        source.chose("tag names from", "the dataset")
    rows, size = [], 0
    for batch in batches:
        batch.validate(full=True)  # first, since pyarrow trusts a damaged batch
        size += _VALUE_BYTES * batch.num_rows + sum(map(_size, batch.columns))
        source.check_unpacked(size)
        rows += [_with_names(row, named) for row in batch.to_pylist()]
    return rows


def _size(array: Any) -> int:
    """Its bytes once each repeat of a string is spelled out."""
    from pyarrow import DictionaryArray, MapArray, StructArray, compute

    if isinstance(array, MapArray):
        return _size(array.values)
    if isinstance(array, StructArray):
        return sum(map(_size, array.flatten()))
    if hasattr(array, "value_lengths"):  # a list
        return _size(array.flatten())
    size = max(int(array.nbytes), _VALUE_BYTES * len(array))
    if isinstance(array, DictionaryArray) and str(array.dictionary.type) in _STRINGS:
        lengths = compute.binary_length(array.dictionary).take(array.indices)
        size += lengths.sum().as_py() or 0
    return size


def _with_names(value: Any, feature: Any) -> Any:
    """The value with a name for each number that the feature describes as a class."""
    match value, feature:
        case [tuple(), *_], _:  # a map
            return dict(value)
        case int(), {"_type": "ClassLabel", "names": list(names)}:
            return names[value] if 0 <= value < len(names) else "-"
        case _, {"_type": str(), "feature": inner} | [inner]:
            return _with_names(value, inner)
        case list(), dict():
            return [_with_names(item, feature) for item in value]
        case dict(), dict():
            return {key: _with_names(x, feature.get(key)) for key, x in value.items()}
    return value
