"""Adding entities to a Doc that may have some already."""

from spacy.tokens import Doc, Span


def with_earlier(doc: Doc, found: list[Span]) -> list[Span]:
    """The entities that earlier components set, and the found ones clear of them."""
    earlier = doc.ents
    if not earlier:
        return found
    taken = {i for span in earlier for i in range(span.start, span.end)}
    free = [span for span in found if taken.isdisjoint(range(span.start, span.end))]
    return [*earlier, *free]
