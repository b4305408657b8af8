"""Two entities that touch, with labels that seldom do, are one entity."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise, product

from spacy_ga_ensemble.components.postprocess.mentions import Document, Entity

Pair = tuple[str, str]

# A pair is rare if it holds less than this share of the scarcer label's entities.
_RARE_SHARE = 0.005


def find_rare_sequences(
    labelled: Iterable[tuple[Document, Sequence[Entity]]],
) -> set[Pair]:
    """The pairs of the training labels that rarely stand side by side."""
    labels: Counter[str] = Counter()
    pairs: Counter[Pair] = Counter()
    for document, entities in labelled:
        labels.update(entity.label for entity in entities)
        pairs.update(
            (first.label, second.label)
            for first, second in pairwise(entities)
            if _touch(document, first, second)
        )
    return {
        (first, second)
        for first, second in product(labels, repeat=2)
        if pairs[first, second] < _RARE_SHARE * min(labels[first], labels[second])
    }


def join_rare_sequences(
    document: Document, entities: Sequence[Entity], rare: Collection[Pair], head: str
) -> list[Entity]:
    """A sequence gets the label of its "first" or "last" part, and the least score."""
    result = list(entities[:1])
    for before, entity in pairwise(entities):
        if _touch(document, before, entity) and (before.label, entity.label) in rare:
            joined = result.pop()
            label = joined.label if head == "first" else entity.label
            entity = Entity(
                joined.start, entity.end, label, min(joined.score, entity.score)
            )
        result.append(entity)
    return result


def _touch(document: Document, first: Entity, second: Entity) -> bool:
    return first.end == second.start and second.start not in document.break_set
