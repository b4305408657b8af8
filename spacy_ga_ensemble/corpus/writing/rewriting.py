"""A file written again with its texts redacted, and all else as it was.

A text file is patched where it holds each text, so its layout is never made anew. If a
text cannot be found again, that is an error, and never a copy that still holds it.
"""

import codecs
import gzip
import html
import io
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import accumulate, chain, groupby, pairwise
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

from spacy.attrs import ORTH
from spacy.tokens import Doc, DocBin, Span

from spacy_ga_ensemble.core.errors import InputError, option
from spacy_ga_ensemble.core.files import is_compressed, open_unpacked
from spacy_ga_ensemble.corpus.detection import binary_format
from spacy_ga_ensemble.corpus.formats.binary import sheets_of
from spacy_ga_ensemble.corpus.input_file import InputFile
from spacy_ga_ensemble.corpus.json_values import json_records
from spacy_ga_ensemble.corpus.raw_tables import is_jsonl
from spacy_ga_ensemble.corpus.raw_text import InputText
from spacy_ga_ensemble.corpus.records import NOT_ANNOTATED, REJECTED
from spacy_ga_ensemble.corpus.writing.hiding import Records, Redacted, key_of

Pair = tuple[InputText, Redacted]

_SCALAR = re.compile(r'"(?:[^"\\]|\\.)*+"|[-\w.+]+')
_FENCE = re.compile(r"\A\ufeff?```\w*|```\s*\Z")
_XML_VALUE = re.compile(r'>([^<>]+)(?=<)|="([^"]+)"')
_NOT_IN_XML = {code: f"_x{code:04X}_" for code in range(32) if chr(code) not in "\t\n"}
_BYTE_ORDERS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
# Parts of a workbook that may name people, by their elements.
_ASIDES = {
    "formulas": "<f>",
    "comments": "<comment ",
    "the file's author": "<dc:creator",
}
_BY_LINE = ("conll", "conllu", "csv", "excel")
# Their offsets are not moved, so they hold only where the text keeps its length.
_WITH_OFFSETS = ("pubtator", "python", "webanno")


class Rewriter:
    """Writes one file again. Read its texts from `source`, which keeps its lines."""

    def __init__(self, source: InputFile, changed: dict[str, bool]) -> None:
        """changed: as for `Records`."""
        self._lines, self._taken = deque[str](), 0
        self.source = replace(
            source, on_line=self._lines.append, encoding=_exact_encoding(source)
        )
        self.changed = changed

    def write(self, pairs: Iterable[Pair], file: BinaryIO, name: Path) -> None:
        """name: that of the output, which says whether to compress it."""
        kind = binary_format(self.source)
        packed = is_compressed(name) and gzip.GzipFile("", "wb", 6, file, mtime=0)
        with packed or nullcontext(file) as out:
            if kind is None:
                encoder = codecs.getincrementalencoder(self.source.encoding or "utf-8")
                try:
                    out.writelines(map(encoder().encode, self._text_file(iter(pairs))))
                except UnicodeEncodeError:
                    problem = "its encoding cannot hold the mask or a label."
                    raise self.source.error(problem) from None
            else:
                write = {"spacy": self._docbin, "excel": self._workbook}
                out.write(write.get(kind, self._typed_table)(list(pairs)))
        # A corpus's reader passes over such records, so they were not redacted.
        if any(each.kind in (NOT_ANNOTATED, REJECTED) for each in self.source.repairs):
            raise self._lost(None)

    def _take(self, before: int | None = None) -> str:
        """The lines as they are written, up to this one or the last that was read."""
        count = len(self._lines) if before is None else before - 1 - self._taken
        self._taken += count
        return "".join(self._lines.popleft() for _ in range(count))

    def _text_file(self, pairs: Iterator[Pair]) -> Iterator[str]:
        if (first := next(pairs, None)) is None:
            yield self._take()
            return
        pairs, kind = chain([first], pairs), self.source.reading.format
        is_json, is_table = kind == "json", kind == "csv" or first[0].row
        if is_table and not is_json and first[1].mask in tuple("=+-@"):
            problem = "a spreadsheet would take a cell that starts with this mask for"
            raise self.source.error(f"{problem} a formula. Give another, such as *.")
        if is_json and not is_jsonl(self.source):
            yield self._json(list(pairs), self._take())
        elif not is_json and isinstance(first[0].content, Doc):
            yield from self._corpus(list(pairs), self._take())
        else:
            patch = self._row if first[0].row else self._plain
            patch = self._json if is_json else patch
            groups = groupby(pairs, lambda pair: pair[0].line or 1)
            yield self._take(first[0].line or 1)
            blocks = chain(((line, list(own)) for line, own in groups), [(None, [])])
            for (_, own), (following, _) in pairwise(blocks):
                yield patch(own, self._take(following))

    def _plain(self, pairs: Sequence[Pair], raw: str) -> str:
        ((each, text),) = pairs
        if key_of(raw) != key_of(text.text):
            raise self._lost(each.line)
        return text.in_copy([raw])[0]

    def _row(self, pairs: Sequence[Pair], raw: str) -> str:
        each, pieces, done = pairs[0][0], list[str](), 0
        assert each.row is not None
        new_row = self._hidden(dict(each.row), pairs)
        for old, new in zip(each.row.values(), new_row.values(), strict=True):
            quoted = '"{}"'.format(old.replace('"', '""'))
            at = raw.find(quoted, done)
            if old and at >= 0 and not raw[done:at].strip('\ufeff\t;,| "'):
                old, new = quoted, '"{}"'.format(new.replace('"', '""'))
            elif (at := raw.find(old, done)) < 0:
                raise self._lost(each.line)
            pieces += raw[done:at], new
            done = at + len(old)
        return "".join(pieces) + raw[done:]

    def _json(self, pairs: Sequence[Pair], raw: str) -> str:
        """Only the strings and numbers that change are spelled anew."""
        body = _FENCE.sub(lambda fence: " " * len(fence[0]), raw)
        values = [value for _, value in json_records(body, self.source.path)]
        new = self._hidden(values, pairs)
        if len(values) == 1 and isinstance(values[0], dict):  # it may wrap the records
            for name, value in new[0].items():
                self.changed[name] = self.changed.get(name) or value != values[0].get(
                    name
                )
        found, pieces, done = list(_SCALAR.finditer(body)), list[str](), 0
        if len(found) != len(before := list(_scalars(values))):
            problem = "a record has a field twice, and only one of them would be read."
            raise self.source.error(problem, pairs[0][0].line)
        for scalar, old, value in zip(found, before, _scalars(new), strict=True):
            if value is not old and value != old:
                is_escaped = scalar[0].isascii() and "\\u" in scalar[0]
                data = json.dumps(value, ensure_ascii=is_escaped)
                pieces.append(raw[done : scalar.start()])
                pieces.append(data.encode(errors="backslashreplace").decode())
                done = scalar.end()
        return "".join(pieces) + raw[done:]

    def _hidden(self, value: Any, pairs: Sequence[Pair]) -> Any:
        texts, has_offsets = [], True
        for each, text in pairs:
            if isinstance(doc := each.content, Doc):
                has_offsets = not doc.has_unknown_spaces
                parts = doc.sents if len(each.headings) > 1 else [doc[:]]
                texts += [text.only(part.start_char, part.end_char) for part in parts]
            else:
                texts.append(text)
        records = Records(texts, self.changed, has_offsets)
        if "a chat" not in self.source.reading.choices.values():
            value = records.hidden(value)
        elif len(value) == len(texts):  # each text lies somewhere in its own record
            value = list(map(records.hidden, value, texts))
            self.changed["other names in the chats' instructions"] = False
        if records.unplaced:
            raise self._lost(pairs[0][0].line)
        return value

    def _corpus(self, pairs: Sequence[Pair], raw: str) -> Iterator[str]:
        """Each token stays one. What lies between tokens may repeat them."""
        kind, done, earlier = self.source.reading.format, 0, pairs[0][1]
        if kind in _WITH_OFFSETS and not earlier.mask:
            problem = "the offsets in this file would no longer fit its text. Give"
            raise self.source.error(f"{problem} {option('mask')}, which keeps them.")
        lines = re.findall(r"[^\r\n]*(?:\r\r\n|\r\n?|\n|$)", raw)
        starts = [0, *accumulate(map(len, lines), initial=0)]
        for each, text in pairs:
            assert isinstance(each.content, Doc) and each.token_lines is not None
            words = [token.text for token in each.content]
            tokens = zip(each.token_lines, words, text.in_copy(words), strict=True)
            for line, old, new in (each for each in tokens if each[1].strip()):
                end = starts[line + 1] if kind in _BY_LINE else len(raw)
                start = (
                    raw.find("\t", starts[line]) if kind == "conllu" else starts[line]
                )
                at = raw.find(old, max(done, start), end)
                while (
                    at > max(done, 0) and raw[at - 1].isalnum()
                ):  # within an id or a tag
                    at = raw.find(old, at + 1, end)
                if at < 0:
                    raise self._lost(int(line))
                gap = text.scrubbed(raw[done:at])
                yield (gap if earlier is text else earlier.scrubbed(gap)) + new
                done, earlier = at + len(old), text
                if kind == "conllu" and new != old:  # and its lemma
                    done = raw.index("\t", done + 1)
                    yield f"\t{new}"
        yield earlier.scrubbed(raw[done:])

    def _typed_table(self, pairs: Sequence[Pair]) -> bytes:
        import pyarrow as pa
        from pyarrow import ipc, parquet

        data, out = self.source.data, io.BytesIO()
        is_parquet, is_file = data.startswith(b"PAR1"), data.startswith(b"ARROW1")
        if is_parquet:
            table = (file := parquet.ParquetFile(pa.BufferReader(data))).read()
        else:
            table = (ipc.open_file if is_file else ipc.open_stream)(data).read_all()
        rows = self._hidden(old := table.to_pylist(), pairs)
        for place, field in enumerate(table.schema):
            values = [row[field.name] for row in rows]
            if values != [row[field.name] for row in old]:
                try:
                    table = table.set_column(place, field, pa.array(values, field.type))
                except (pa.ArrowException, OverflowError):
                    raise self._lost(None) from None
        if is_parquet:
            codec = len(table) and file.metadata.row_group(0).column(0).compression
            codec = (codec or "snappy").replace("UNCOMPRESSED", "none")
            parquet.write_table(table, out, compression=codec)
        else:
            open_writer = ipc.new_file if is_file else ipc.new_stream
            with open_writer(out, table.schema) as writer:
                writer.write_table(table)
        return out.getvalue()

    def _workbook(self, pairs: Sequence[Pair]) -> bytes:
        """openpyxl makes the table of shared strings anew, so no old one is left."""
        import openpyxl

        rows, sheets = {}, sheets_of(self.source)
        if pairs and pairs[0][0].row is None:  # a corpus, which is patched as TSV
            longest = max(sheets.values(), key=len)
            raw = "\n".join(
                "\t".join(" ".join(x.split()) for x in row) for _, row in longest
            )
            lines = "".join(self._corpus(pairs, raw)).split("\n")
            for (number, cells), line in zip(longest, lines, strict=True):
                rows[number, key_of(*cells)] = line.split("\t")
        for each, text in pairs:
            if each.row is not None:
                new = self._hidden(dict(each.row), [(each, text)])
                rows[each.line or 0, key_of(*each.row.values())] = list(new.values())
        book = openpyxl.load_workbook(
            io.BytesIO(self.source.data),
            keep_vba=self.source.suffix == ".xlsm",
            keep_links=False,
            rich_text=True,
        )
        unread, out = set(book.sheetnames), io.BytesIO()
        for name, sheet in sheets.items():
            for number, cells in sheet:
                for column, value in enumerate(rows.get((number, key_of(*cells)), ())):
                    unread.discard(name)
                    if key_of(value) != key_of(*cells[column : column + 1]):
                        cell = book[name].cell(number, column + 1)
                        cell.value = value.translate(_NOT_IN_XML)
                        cell.data_type, cell.hyperlink, cell.comment = "s", None, None
                        book[name].auto_filter.filterColumn = []  # they quote cells
        self.changed |= {f"the sheet {name}": False for name in sorted(unread)}
        book.save(out)
        # A shorter text may be in another cell by chance.
        hidden = {key_of(t.text) for _, t in pairs if t.parts and t.text.count(" ") > 1}
        with ZipFile(out) as archive:
            for part in archive.namelist():
                xml = archive.read(part).decode(errors="ignore")
                self.changed |= {x: False for x in _ASIDES if _ASIDES[x] in xml}
                found = _XML_VALUE.findall(xml)
                if any(key_of(html.unescape(a + b)) in hidden for a, b in found):
                    raise self.source.error(
                        "another sheet, a chart or a pivot table holds a copy of a "
                        "text. Remove it, or save the texts' sheet as CSV."
                    )
        return out.getvalue()

    def _docbin(self, pairs: Sequence[Pair]) -> bytes:
        """New Docs, since a DocBin stores the strings of those that it is given."""
        docs = DocBin(store_user_data=True)
        attributes: Any = [each for each in docs.attrs if each != ORTH]
        for each, text in pairs:
            old = each.content
            assert isinstance(old, Doc)
            words = text.in_copy([token.text for token in old])
            doc = Doc(old.vocab, words, [bool(token.whitespace_) for token in old])
            doc.from_array(attributes, old.to_array(attributes))  # type: ignore[arg-type]
            doc.has_unknown_spaces, doc.cats = old.has_unknown_spaces, old.cats
            for token in (t for t in doc if t.text != old[t.i].text):
                token.lemma_ = token.norm_ = token.text
                token.ent_kb_id = token.ent_id = 0
            records = Records([text], {}, has_offsets=False)
            for key, group in old.spans.items():
                doc.spans[key] = [
                    Span(doc, s.start, s.end, s.label)
                    if doc[s.start : s.end].text != s.text
                    else Span(doc, s.start, s.end, s.label, kb_id=s.kb_id, span_id=s.id)
                    for s in group
                ]
                doc.spans[key].attrs.update(records.hidden(group.attrs, text, 1))
            starts = {token.idx: doc[token.i].idx for token in old}
            ends = {t.idx + len(t): doc[t.i].idx + len(doc[t.i]) for t in old}
            for key, value in old.user_data.items():
                if isinstance(key, tuple) and key[2:]:  # an extension, with its offsets
                    key = (*key[:2], starts.get(key[2]), ends.get(key[3]), *key[4:])
                doc.user_data[key] = records.hidden(value, text, 1)
            docs.add(doc)
        return docs.to_bytes()

    def _lost(self, line: int | None) -> InputError:
        return self.source.error(
            "a text cannot be written back into this layout. `convert` or `tag` "
            "makes JSONL of the file, which can be redacted.",
            line,
        )


def _scalars(value: Any) -> Iterator[Any]:
    """The keys, strings and numbers of a JSON value, in the order of its text."""
    if isinstance(value, list | dict):
        for each in chain(*value.items()) if isinstance(value, dict) else value:
            yield from _scalars(each)
    else:
        yield value


def _exact_encoding(source: InputFile) -> str | None:
    """Some codecs drop the byte order mark, and write one of their own choice."""
    name = (source.encoding or "").lower().replace("_", "").replace("-", "")
    if name == "utf8sig":
        return "utf-8"
    if name == "utf16" and source.path.is_file():
        with open_unpacked(source.path) as file:
            return _BYTE_ORDERS.get(file.read(2), source.encoding)
    return source.encoding
