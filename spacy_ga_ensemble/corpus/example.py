"""One sentence of a corpus with its entities, by which to see that it was read well."""

from collections.abc import Iterable

from spacy.tokens import Doc

# Tokens shown before the first entity, and in all.
_BEFORE, _SHOWN = 8, 24


def example_sentence(docs: Iterable[Doc]) -> str:
    """The first that has an entity, as in `[Ada Reed](PER) left`, or else the first."""
    docs = [doc for doc in docs if len(doc)]
    doc = next((doc for doc in docs if doc.ents), docs[0] if docs else None)
    if doc is None:
        return ""
    first = doc.ents[0].start if doc.ents else 0
    sentence = doc[first].sent if doc.has_annotation("SENT_START") else doc[:]
    start = max(sentence.start, first - _BEFORE)
    end = min(sentence.end, start + _SHOWN)
    words = [token.text for token in doc[start:end]]
    for entity in doc.ents:
        if start <= entity.start < end:
            last = min(entity.end, end) - 1 - start
            words[entity.start - start] = f"[{words[entity.start - start]}"
            words[last] += f"{' ...' * (entity.end > end)}]({entity.label_})"
    text = "".join(word + doc[i].whitespace_ for i, word in enumerate(words, start))
    before, after = "... " * (start > sentence.start), " ..." * (end < sentence.end)
    return f"{before}{' '.join(text.split())}{after}"
