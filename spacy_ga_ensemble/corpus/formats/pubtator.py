"""PubTator: a title and an abstract, and then a row for each entity."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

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


@dataclass
class _Article:
    line: int
    parts: list[str] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)


def _is_pubtator(source: SourceFile) -> bool:
    lines = [line for line in source.head.split("\n", 20)[:20] if line[:1] != "#"]
    title = _TEXT.match(lines[0]) if lines else None
    return title is not None and title[2] == "t" and not looks_like_tag(title[3])


@file_format("pubtator", recognises=_is_pubtator, order=30)
def read_pubtator(source: SourceFile) -> Iterator[Passage]:
    articles: list[tuple[str, _Article]] = []
    by_id: dict[str, _Article] = {}
    for number, line in enumerate(source.lines, 1):
        line = line.lstrip(BOM + " ")
        if text := _TEXT.fullmatch(line):
            if text[2] == "t" or text[1] not in by_id:
                by_id[text[1]] = _Article(number)
                articles.append((text[1], by_id[text[1]]))
            by_id[text[1]].parts.append(text[3])
        elif (row := _ENTITY.fullmatch(line)) and row[1] in by_id:
            mention = Mention(
                int(row[2]), int(row[3]), row[5].strip(), row[4] or None, number
            )
            by_id[row[1]].mentions.append(mention)
        elif line.strip() and line[0] != "#" and not _RELATION.fullmatch(line):
            raise source.error(
                "expected ID|t|title, ID|a|abstract, or that ID with an entity's "
                f"start, end, text and label between tabs, not {quoted(line)}.",
                number,
            )
    for name, article in articles:
        yield Passage(_text(article), article.mentions, article.line, kept={"id": name})


def _text(article: _Article) -> str:
    """The offsets count any space after the title, unless an editor added it."""
    texts = (" ".join(article.parts), " ".join(map(str.rstrip, article.parts)))
    return max(
        texts, key=lambda text: sum(covers_quote(m, text) for m in article.mentions)
    ).rstrip()
