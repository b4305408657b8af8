"""Parquet, Arrow, Excel and spaCy's own binary format.

Each is measured before it is unpacked, since a small file can hold a huge table. A
Hugging Face dataset's tags get their names, and a sheet is read as a CSV file would be.
"""

import io
import json
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any
from zipfile import ZipFile

from spacy.tokens import DocBin

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.corpus.input_file import InputFile
from spacy_ga_ensemble.corpus.layouts.fields import cell_of
from spacy_ga_ensemble.corpus.records import Record, RepairKind, quoted
from spacy_ga_ensemble.corpus.tables.rows import Row, Separator, trimmed
from spacy_ga_ensemble.corpus.tabular import read_rows, read_values

OTHER_SHEET = RepairKind("sheet with another first row than the longest", "skipped")

# The least that a value takes in memory, however well it packs.
_VALUE_BYTES = 8
_STRINGS = ("string", "large_string", "binary", "large_binary")
# A Zstandard or LZ4 frame. Arrow puts its unpacked size in the eight bytes before it.
_COMPRESSED = re.compile(rb"(?<=\0\0)(?:\x28\xb5\x2f\xfd|\x04\x22\x4d\x18)")
_MOST_ROWS = 1 << 20  # Excel's own limit
# A character that XML cannot hold, or the underscore of text that looks like one.
# openpyxl decodes only the latter, in shared strings, so other codes must stay text.
_ESCAPE = re.compile(r"_x(00[01][\dA-F]|005F|D[89A-F][\dA-F]{2}|FFF[EF])_", re.I)
_CHUNK = 1 << 14


@contextmanager
def _library_errors(kind: str, source: InputFile) -> Iterator[None]:
    """Name the extra if the library is missing, and the file if the library fails."""
    try:
        yield
    except EnsembleError:
        raise
    except ImportError as error:
        raise source.error(
            f"reading {kind} needs {error.name}: "
            "pip install 'spacy-ga-ensemble[tables]'. Or save it as CSV or JSONL."
        ) from None
    # On a damaged file, these libraries raise nearly every kind of error.
    except Exception as error:
        problem = f"this is not {kind}, or it is damaged: {quoted(str(error))}."
        raise source.error(problem) from None


def read_parquet(source: InputFile) -> Iterable[Record]:
    return read_values(enumerate(parquet_rows(source), 1), source)


def read_arrow(source: InputFile) -> Iterable[Record]:
    return read_values(enumerate(arrow_rows(source), 1), source)


def parquet_rows(source: InputFile) -> list[Any]:
    with _library_errors("a Parquet file", source):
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


def arrow_rows(source: InputFile) -> list[Any]:
    with _library_errors("an Arrow file", source):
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


def _rows(batches: Iterator[Any], schema: Any, source: InputFile) -> list[Any]:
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


def read_excel(source: InputFile) -> Iterator[Record]:
    for rows in data_sheets(source):
        yield from read_rows(rows, Separator.FIELDS, source)


def data_sheets(source: InputFile) -> Iterator[list[Row]]:
    sheets = {name: rows for name, rows in sheets_of(source).items() if _first(rows)}
    header = _first(max(sheets.values(), key=len, default=[]))
    alike = [name for name, rows in sheets.items() if _first(rows) == header]
    source.chose("sheet", " and ".join(map(quoted, alike)))
    for name, rows in sheets.items():
        if name in alike:
            yield rows
        else:
            source.repair(OTHER_SHEET, None, quoted(name))


def _first(rows: list[Row]) -> list[str]:
    return next((trimmed(cells) for _, cells in rows if cells), [])


def sheets_of(source: InputFile) -> dict[str, list[Row]]:
    # openpyxl warns of each feature that it leaves out, such as a drop-down list.
    with (
        _library_errors("an Excel workbook", source),
        warnings.catch_warnings(action="ignore"),
    ):
        import defusedxml  # noqa: F401 (with it, openpyxl expands no XML entities)
        import openpyxl

        file = io.BytesIO(source.data)
        source.check_unpacked(sum(part.file_size for part in ZipFile(file).infolist()))
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        return {sheet.title: list(_sheet_rows(sheet, source)) for sheet in visible}


def _sheet_rows(sheet: Any, source: InputFile) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    for number, values in enumerate(islice(sheet.values, _MOST_ROWS), 1):
        source.check_width(len(values), number)
        cells = [_unescaped(cell_of(value)) for value in values]
        yield number, cells[: len(trimmed(cells))]


def _unescaped(cell: str) -> str:
    if "_x" not in cell:
        return cell
    units = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), cell)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read_docbin(source: InputFile) -> list[DocBin]:
    with _library_errors("a .spacy file", source):
        stream, size = zlib.decompressobj(), 0
        for start in range(0, len(source.data), _CHUNK):
            size += len(stream.decompress(source.data[start : start + _CHUNK]))
            source.check_unpacked(size)
        return [DocBin().from_bytes(source.data)]
