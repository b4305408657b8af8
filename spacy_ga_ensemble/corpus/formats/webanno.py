"""WebAnno TSV 3, which INCEpTION also exports."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.alignment import INSIDE_TOKEN
from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.nesting import LAYER
from spacy_ga_ensemble.corpus.records import Sentence
from spacy_ga_ensemble.corpus.repairs import NO_LABEL, quoted
from spacy_ga_ensemble.corpus.source import BOM, SourceFile
from spacy_ga_ensemble.corpus.tables.header import chosen_column
from spacy_ga_ensemble.corpus.tables.rows import Row
from spacy_ga_ensemble.corpus.tag_spelling import REPORTED_UNKNOWN

_SIGN = "#FORMAT=WebAnno TSV 3"
_SPAN_LAYER = "#T_SP="
_FIXED = ("id", "offsets", "token")
# A sentence's number, a token's, and that of a part of the token.
_ID = re.compile(r"(\d+)-\d+(\.\d+)?")
_ANNOTATION = re.compile(r"(?:\\.|[^|\\])+")
# The number is shared by the tokens of one span.
_NUMBERED = re.compile(r"(.*?)(?:(?<!\\)\[(\d+)\])?")
_ESCAPE = re.compile(r"\\([\\\[\]|_;*]|->)")
_LINKS = ("identifier", "ROLE_")


@file_format(
    "webanno", sign=lambda file: file.head.lstrip('"').startswith(_SIGN), order=25
)
def read_webanno(source: SourceFile) -> Iterator[Sentence]:
    for layers, rows in _documents(source):
        column = _label_column(layers, rows, source) if source.needs_tags else None
        yield from _sentences(rows, column, source)


def _documents(source: SourceFile) -> Iterator[tuple[list[str], list[Row]]]:
    """Each one's layers of spans, and its rows. Files may be joined end to end."""
    layers: list[str] = []
    rows: list[Row] = []
    for number, line in enumerate(source.lines, 1):
        line = line.lstrip(BOM).strip(" \t")
        if line.startswith(_SIGN) and rows:
            yield layers, rows
            layers, rows = [], []
        elif line.startswith(_SPAN_LAYER):
            layers.append(line.removeprefix(_SPAN_LAYER))
        elif line.strip() and not line.lstrip('"').startswith("#"):
            cells = [cell.strip(" ") for cell in line.split("\t")]
            if len(cells) < len(_FIXED) or not _ID.fullmatch(cells[0]):
                wanted = "an id such as 1-1, offsets and a token, between tabs"
                problem = f"expected {wanted}, but found {quoted(line)}."
                raise source.error(problem, number)
            rows.append((number, cells))
    yield layers, rows


def _label_column(
    layers: Sequence[str], rows: Sequence[Row], source: SourceFile
) -> int | None:
    """That of the built-in layer of entities, or else of a layer of the project's."""
    names, candidates = list(_FIXED), []
    for layer in layers:
        kind, *features = layer.split("|")
        short = kind.rpartition(".")[2]
        for feature in features or [""]:
            is_own = short == "NamedEntity" or "dkpro" not in kind
            if is_own and not feature.startswith(_LINKS) and "." not in feature:
                candidates.append(len(names))
            names.append(f"{short}.{feature}")
    if "tag" in source.columns:
        column = chosen_column("tag", names, len(names), source)
    else:
        used = [i for i in candidates if any(_has_label(row[i:]) for _, row in rows)]
        built_in = [i for i in used if names[i] == "NamedEntity.value"]
        if not built_in and len({names[i].partition(".")[0] for i in used}) > 1:
            listed = " and ".join(quoted(names[i]) for i in used)
            raise source.error(f"{listed} hold spans. Choose one with --tag-column.")
        if not candidates:
            if layers:
                source.passed_over(
                    f"there is no layer of entities among {quoted(names[3:])}. Choose "
                    "one with --tag-column."
                )
            return None
        column = (built_in or used or candidates)[0]
    source.chose_field("label", names[column])
    return column


def _has_label(cells: Sequence[str]) -> bool:
    return bool(cells) and cells[0][:1] not in "_*"


def _sentences(
    rows: Sequence[Row], column: int | None, source: SourceFile
) -> Iterator[Sentence]:
    sentence, current = Sentence(starts_document=True), None
    opened: dict[str, int] = {}
    for line, cells in rows:
        if column is not None and column >= len(cells):
            problem = f"expected {column + 1} columns or more, but found {len(cells)}."
            raise source.error(problem, line)
        cell = "_" if column is None else cells[column]
        if "." in cells[0]:
            if cell != "_" and sentence.tags:
                source.repair(INSIDE_TOKEN, line, f"{quoted(cells[2])}, {quoted(cell)}")
                sentence.tags[-1] = REPORTED_UNKNOWN
            continue
        number = cells[0].partition("-")[0]
        if current not in (None, number):
            yield sentence
            sentence, opened = Sentence(), {}
        current = number
        sentence.words.append(_ESCAPE.sub(r"\1", cells[2]) or " ")
        sentence.lines.append(line)
        sentence.tags.append(
            OUTSIDE if cell == "_" else _tag(cell, opened, line, source)
        )
    yield sentence


def _tag(cell: str, opened: dict[str, int], line: int, source: SourceFile) -> str:
    """opened: the layer of each numbered span, which keeps two that cross apart."""
    spans = [_NUMBERED.fullmatch(x).groups() for x in _ANNOTATION.findall(cell)]  # type: ignore[union-attr]
    held = {opened[number] for _, number in spans if number in opened}
    free = (layer for layer in count() if layer not in held)
    tags = {}
    for label, number in spans:
        continues = number in opened
        layer = opened[number] if continues else next(free)
        if number:
            opened[number] = layer
        if label != "*":
            tags[layer] = ("I-" if continues else "B-") + _ESCAPE.sub(r"\1", label)
        elif not continues:
            source.repair(NO_LABEL, line, quoted(cell))
    layers = (tags.get(layer, OUTSIDE) for layer in range(max(tags, default=-1) + 1))
    return LAYER.join(layers) or REPORTED_UNKNOWN
