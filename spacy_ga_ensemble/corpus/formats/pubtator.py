"""PubTator: a title and an abstract, and then a row for each entity."""

import re
from collections.abc import Iterator

from spacy_ga_ensemble.corpus.formats import file_format
from spacy_ga_ensemble.corpus.offsets import covers_quote
from spacy_ga_ensemble.corpus.records import Mention, Passage
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.source import BOM, SourceFile
from spacy_ga_ensemble.corpus.tag_spelling import looks_like_tag

_TEXT = re.compile(r"([^\s|]+)\|([ta])\|(.*)")
_ENTITY = re.compile(
    r"(\S+)\t(\d{1,15})\t(\d{1,15})\t([^\t]*)\t([^\t]*\S[^\t]*)(?:\t.*)?"
)
_RELATION = re.compile(r"\S+\t[^\W\d][^\t]*\t.+")


def _is_pubtator(source: SourceFile) -> bool:
    lines = [line for line in source.head.split("\n", 20)[:20] if line[:1] != "#"]
    title = _TEXT.match(lines[0]) if lines else None
    return title is not None and title[2] == "t" and not looks_like_tag(title[3])


@file_format("pubtator", sign=_is_pubtator, order=30)
def read_pubtator(source: SourceFile) -> Iterator[Passage]:
    articles = []
    by_id: dict[str, tuple[list[str], list[Mention]]] = {}
    for number, line in enumerate(source.lines, 1):
        line = line.lstrip(BOM + " ")
        if text := _TEXT.fullmatch(line):
            if text[2] == "t" or text[1] not in by_id:
                by_id[text[1]] = [], []
                articles.append((number, text[1], *by_id[text[1]]))
            by_id[text[1]][0].append(text[3])
        elif (row := _ENTITY.fullmatch(line)) and row[1] in by_id:
            start, end, label = int(row[2]), int(row[3]), row[5].strip()
            by_id[row[1]][1].append(Mention(start, end, label, row[4] or None, number))
        elif line.strip() and line[0] != "#" and not _RELATION.fullmatch(line):
            raise source.error(
                "expected ID|t|title, ID|a|abstract, or that ID with an entity's "
                f"start, end, text and label between tabs, not {quoted(line)}.",
                number,
            )
    for number, name, parts, mentions in articles:
        # The offsets count any space after the title, unless an editor added it.
        texts = (" ".join(parts), " ".join(map(str.rstrip, parts)))
        whole = max(texts, key=lambda x: sum(covers_quote(m, x) for m in mentions))
        yield Passage(whole.rstrip(), mentions, number, kept={"id": name})
