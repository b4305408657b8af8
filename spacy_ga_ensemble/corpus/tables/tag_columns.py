"""Telling a table's column of entity tags from its other columns."""

from collections import Counter
from collections.abc import Sequence
from operator import eq

from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.names import looks_like_label
from spacy_ga_ensemble.corpus.nesting import are_brackets, layers_of
from spacy_ga_ensemble.corpus.repairs import RepairKind
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tag_sequences import Entity, decode
from spacy_ga_ensemble.corpus.tag_spelling import (
    OUTSIDE_SPELLINGS,
    OUTSIDE_TAG,
    OUTSIDE_WORDS,
    PLACEHOLDERS,
    TagSpelling,
    is_number,
    looks_like_tag,
    outside_words,
)

Cells = Sequence[str]

EMPTY_LEVEL = RepairKind(
    "last tag column with no entity in the first rows",
    "read as a level of nesting, and not as predictions beside the gold",
    fails_strict=False,
)

BESIDE_GOLD = RepairKind(
    "last tag column that repeats entities of the one before",
    "taken for predictions and passed over, but --tag-column can choose it",
)
_NO_ENTITY = OUTSIDE_SPELLINGS | PLACEHOLDERS
# The brackets of parses and of semantic roles, beside those of entities.
_OTHER_BRACKETS = ("(TOP", "(ARG", "(V*")
_PHRASES = frozenset(
    {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "NC", "VC", "PC", "VGF", "AP"}
)


def is_in_entity(cell: str) -> bool:
    return cell not in _NO_ENTITY and cell.lower() not in OUTSIDE_WORDS


def tag_columns(columns: Sequence[Cells], source: SourceFile) -> list[int]:
    """The columns that hold tags, by the strongest sign that any column shows."""
    counts = dict(enumerate(map(Counter, columns)))
    found = [i for i, cells in counts.items() if _has_prefixes(cells)]
    found = found or [i for i in counts if i and _has_brackets(counts[i])][:1]
    if not all(holds_chunks(columns[i]) for i in found):
        return found
    if found or not source.needs_tags:
        del counts[0]  # the words, which may show the weaker signs by chance
    for sign in (has_bare_labels, _has_zeros, _has_blanks):
        if bare := [i for i in counts if i not in found and sign(counts[i])]:
            return sorted([*found, bare[-1]])
    return found


def holds_chunks(cells: Cells) -> bool:
    tags = {cell: count for cell, count in Counter(cells).items() if is_in_entity(cell)}
    return 2 * sum(tags[tag] for tag in tags if tag[2:] in _PHRASES) > sum(
        tags.values()
    )


def entity_columns(
    candidates: Sequence[int], columns: Sequence[Cells], source: SourceFile
) -> list[int]:
    """The column of entity tags, and then any that hold other levels of nesting."""
    found = [i for i in candidates if not holds_chunks(columns[i])] or [candidates[-1]]
    if len(found) == len(columns):  # a word may look like a tag
        found = found[1:]
    main = max(found, key=lambda i: sum(map(is_in_entity, columns[i])))
    if source.keeps_overlaps and not any(map(is_in_entity, columns[main])):
        return found  # the rows that were sampled cannot tell
    others = [i for i in found if i != main and columns[i] != columns[main]]
    is_pair = others and found == [len(columns) - 2, len(columns) - 1]
    if is_pair and source.needs_tags and _relation(columns[-1], columns[-2])[1]:
        source.repair(BESIDE_GOLD, None, f"column {len(columns)}")
        return found[:1]
    for i in others if source.needs_tags else ():
        strays, repeats = _relation(columns[i], columns[main])
        if repeats or (strays and not source.keeps_overlaps):
            numbers = " and ".join(str(column + 1) for column in sorted([main, i]))
            raise source.error(
                f"columns {numbers} both hold entity tags, and one is not nested "
                "in the other. Choose one with --tag-column"
                f"{'' if repeats else ', or read both with --spans-key'}."
            )
    return sorted([main, *others]) if source.keeps_overlaps else [main, *others]


def levels_beside(
    tag: int, others: Sequence[int], columns: Sequence[Cells]
) -> list[int]:
    """Those of the other columns whose entities lie in or around the tags' own."""
    return [i for i in others if not any(_relation(columns[i], columns[tag]))]


def predicted_columns(
    candidates: Sequence[int], columns: Sequence[Cells], source: SourceFile
) -> list[int]:
    """A system's levels of nesting, which may follow the gold's."""
    first, *inner = candidates
    for i in list(inner):
        # Levels share no entity, so even a few show gold beside predictions.
        ours = set(_entities(columns[i]))
        is_shared = 20 * len(ours & set(_entities(columns[first]))) > len(ours)
        if is_shared or _relation(columns[i], columns[first])[0]:
            first, inner = i, [each for each in candidates if each > i]
    if inner and not any(any(map(is_in_entity, columns[i])) for i in inner):
        source.repair(EMPTY_LEVEL, None, f"the entities are column {first + 1}'s")
    return [first, *inner]


def _relation(cells: Cells, main: Cells) -> tuple[bool, bool]:
    """Whether a column's entities stray from the main one's, and repeat them."""
    entities, mains = _entities(cells), set(_entities(main))
    strays = sum(not any(map(is_in_entity, main[a:b])) for a, b, _ in entities)
    # A second annotation of the same text mostly repeats the first.
    copies = sum(each in mains for each in entities)
    return 50 * strays > len(entities), copies > max(1, 0.25 * len(entities))


def label_column(
    tag: int, candidates: Sequence[int], columns: Sequence[Cells]
) -> int | None:
    """Where the labels are, if the tags are B and I alone."""
    tags = set(columns[tag])
    if any(len(cell) > 1 for cell in tags) or not any(map(is_in_entity, tags)):
        return None
    is_inside = list(map(is_in_entity, columns[tag]))
    for i in candidates:
        agreeing = sum(map(eq, is_inside, map(is_in_entity, columns[i])))
        if len(is_inside) - agreeing <= sum(is_inside) // 10:
            return i
    return None


def _entities(cells: Cells) -> list[Entity]:
    spelling = TagSpelling(Counter(cells))
    meanings = {cell: spelling.parse(cell) or OUTSIDE_TAG for cell in set(cells)}
    return decode([meanings[cell] for cell in cells]).entities


def _has_prefixes(cells: Counter[str]) -> bool:
    blanks = PLACEHOLDERS | outside_words(cells)
    filled = sum(count for cell, count in cells.items() if cell not in blanks)
    tags = {
        cell: count
        for cell, count in cells.items()
        if looks_like_tag(cell) or (cell[:2] == "O|" and layers_of(cell)[1:])
    }
    is_telling = any(len(cell) > 1 or cell in "OB" for cell in tags)
    return is_telling and 2 * sum(tags.values()) > filled


def has_bare_labels(cells: Counter[str]) -> bool:
    words = {cell for cell in outside_words(cells) if 2 * cells[cell] > cells.total()}
    outside = sum(cells[cell] for cell in (OUTSIDE, "o", *words))
    prefixed = any(len(cell) > 2 and looks_like_tag(cell) for cell in cells)
    return 10 * outside >= cells.total() > 0 or (prefixed and cells.total() < 5)


def _has_brackets(cells: Counter[str]) -> bool:
    return are_brackets(cells) and not any(c.startswith(_OTHER_BRACKETS) for c in cells)


def are_labels(cells: Counter[str]) -> bool:
    """Whether cells are labels: mostly usual ones, or a few words again and again."""
    if not cells or not all(x[:1].isalpha() and x[1:] for x in cells):
        return False
    usual = sum(count for cell, count in cells.items() if looks_like_label(cell))
    return 2 * usual > cells.total() or 2 * len(cells) <= min(cells.total(), 100)


def _has_blanks(cells: Counter[str]) -> bool:
    """Labels, and nothing outside them."""
    labels = Counter({x: n for x, n in cells.items() if x not in PLACEHOLDERS})
    return 3 * (cells[""] + cells["_"]) > cells.total() and are_labels(labels)


def _has_zeros(cells: Counter[str]) -> bool:
    """Zero for outside, or numbered tags."""
    numbered = all(map(is_number, cells)) and 2 * cells["0"] >= cells.total() > 0
    return numbered or 5 * cells["0"] >= cells.total() > 0
