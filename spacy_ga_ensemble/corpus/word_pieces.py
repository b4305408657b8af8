"""Words and entities that a transformer's tokenizer has cut into pieces."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.records import Mention, Passage, Sentence
from spacy_ga_ensemble.corpus.repairs import RepairKind, quoted
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tag_spelling import Tag, TagSpelling, is_entity_tag

PIECE = RepairKind("word piece", "joined to its word", fails_strict=False)

_FRAME = ("[CLS]", "[SEP]", "[PAD]")
_CONTINUES = "##"
# What a piece has in place of a tag, when the word's first piece has the tag.
_NO_TAG = ("X", "-100")
# The rest of a word, in a script that puts spaces between words.
_WORD_ENDING = re.compile(r"[^\W\u0e00-\u0eff\u3040-\u9fff]{1,25}")


def with_whole_words(
    sentences: Sequence[Sentence], source: SourceFile
) -> list[Sentence]:
    """Undo WordPiece, if the first sentences show it."""
    if not any(_shows_pieces(sentence) for sentence in sentences[:100]):
        return list(sentences)
    return [_joined(sentence, source) for sentence in sentences]


def _shows_pieces(sentence: Sentence) -> bool:
    if sentence.words[:1] == [_FRAME[0]]:
        return True
    return not set(_NO_TAG).isdisjoint(sentence.tags) and any(
        tag in _NO_TAG and word.startswith(_CONTINUES)
        for word, tag in zip(sentence.words, sentence.tags, strict=False)
    )


def _joined(sentence: Sentence, source: SourceFile) -> Sentence:
    firsts: list[int] = []
    words: list[str] = []
    for index, word in enumerate(sentence.words):
        if word in _FRAME:
            continue
        has_no_tag = bool(sentence.tags) and sentence.tags[index] in _NO_TAG
        if words and (has_no_tag or (word.startswith(_CONTINUES) and word[2:])):
            source.repair(PIECE, sentence.lines[index], quoted(word))
            words[-1] += word.removeprefix(_CONTINUES)
        else:
            firsts.append(index)
            words.append(word)
    whole = replace(sentence.only(firsts), words=words, kept=sentence.kept)
    return replace(whole, starts_document=sentence.starts_document)


def piece_tags(labels: set[str], label_map: Mapping[str, str]) -> dict[str, Tag]:
    """What each label means if they are tags, as where each piece has a span."""
    named = {label: label_map.get(label, label) for label in labels}
    named = {label: name for label, name in named.items() if name != OUTSIDE}
    # "E-MAIL" or "U_ID" alone is a label.
    if not all(map(is_entity_tag, named.values())) or not any(
        name[0] in "BI" or name.startswith("S-") for name in named.values()
    ):
        return {}
    spelling = TagSpelling(dict.fromkeys(named.values(), 1))
    return {label: tag for label in named if (tag := spelling.parse(named[label]))}


def joined_pieces(
    passage: Passage,
    tags: Mapping[str, Tag],
    starts: Sequence[int],
    ends: Sequence[int],
) -> list[Mention]:
    """One mention for each entity. A word takes the tag of its first piece.

    starts, ends: the offsets of the text's tokens.
    """
    text = passage.text
    entities: list[Mention] = []
    is_open = False
    for piece in sorted(_placed(passage, starts), key=lambda piece: piece[:2]):
        tag = tags.get(piece.label or "")
        covered = text[piece.start : piece.end]
        start = piece.start + len(covered) - len(covered.lstrip())
        if tag is None or not 0 <= start < piece.end <= len(text):
            if tag is not None or piece.label is None:
                entities.append(piece._replace(label=tag and tag.label))
            is_open = False
            continue
        token = max(bisect_right(starts, start) - 1, 0)
        word_end = ends[min(bisect_left(ends, piece.end), len(ends) - 1)]
        is_cut = _WORD_ENDING.fullmatch(text, piece.end, word_end) is not None
        end = word_end if is_cut else piece.end
        last = entities[-1] if entities else Mention(0, 0, None)
        continues = is_open and tag.position in "IE" and tag.label == last.label
        is_next = continues and not text[last.end : start].strip()
        if last.label and (is_next or starts[token] < start <= last.end):
            entities[-1] = last._replace(end=max(last.end, end))
        else:
            entities.append(Mention(start, end, tag.label, None, piece.line))
        is_open = tag.position in "BI"
    return entities


def _placed(passage: Passage, starts: Sequence[int]) -> Iterator[Mention]:
    """Pieces without offsets come in the order of the text."""
    text, position, is_start = passage.text, 0, set(starts)
    absent = set()
    for piece in passage.mentions:
        if piece.is_string and piece.quote and piece.quote not in absent:
            word = piece.quote.removeprefix(_CONTINUES).lstrip("▁Ġ ")
            start = text.find(word, position)
            while start > position and start not in is_start:
                start = text.find(word, start + 1)
            if start < 0:
                absent.add(piece.quote)
            else:
                position = start + len(word)
                piece = piece._replace(start=start, end=position)
        yield piece


def with_touching_joined(
    mentions: Sequence[Mention], starts: set[int]
) -> list[Mention]:
    """Spans of one label that meet inside a token are pieces of one entity."""
    joined: list[Mention] = []
    for mention in mentions:
        meets = joined and joined[-1].end == mention.start not in starts
        if meets and joined[-1].label == mention.label:
            joined[-1] = joined[-1]._replace(end=mention.end, quote=None)
        else:
            joined.append(mention)
    return joined
