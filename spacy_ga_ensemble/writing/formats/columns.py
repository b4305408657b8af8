"""One token a line with its IOB2 tag, keeping sentences and documents."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.corpus import IOB_UNKNOWN
from spacy_ga_ensemble.corpus.records import DOCUMENT_MARK
from spacy_ga_ensemble.writing.formats import output_format
from spacy_ga_ensemble.writing.tagged import TaggedText

_UNKNOWN = "_"
_ONE_CELL = str.maketrans("\t\r\n", "   ")


@output_format(".conll", ".iob", ".iob2", ".bio", ".tsv", ".txt", marks_unknown=True)
def encode_columns(texts: Sequence[TaggedText]) -> bytes:
    return "".join(f"{line}\n" for text in texts for line in _lines(text)).encode()


def _lines(tagged: TaggedText) -> Iterator[str]:
    assert tagged.tokens is not None
    origin = tagged.tokens.start_char
    words: list[str] = []
    starts, tags, opening = [], [], set()
    for token in tagged.tokens:
        if token.is_sent_start:
            opening.add(len(words))
        if not token.is_space:
            words.append(token.text.translate(_ONE_CELL))
            starts.append(token.idx - origin)
            is_unknown = tagged.has_unknown and token.ent_iob == IOB_UNKNOWN
            tags.append(_UNKNOWN if is_unknown else OUTSIDE)
    for start, end, label, _ in tagged.spans:
        first = bisect_left(starts, start)
        for i in range(first, bisect_left(starts, end)):
            tags[i] = f"{'B' if i == first else 'I'}-{label}"
    if tagged.starts_document:
        yield from (f"{DOCUMENT_MARK}\t{OUTSIDE}", "")
    for i, (word, tag) in enumerate(zip(words, tags, strict=True)):
        if i and i in opening:
            yield ""
        yield f"{word}\t{tag}"
    if words:
        yield ""
