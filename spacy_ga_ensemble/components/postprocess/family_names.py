"""After "John Nash", a lone "Nash" is a person."""

from collections.abc import Collection, Iterator, Sequence

from spacy_ga_ensemble.components.postprocess.mentions import Document, Entity

_LONGEST_NAME = 8  # words of a family name, such as "van der Waals"


def relabel_family_names(
    document: Document,
    entities: Sequence[Entity],
    person_labels: Collection[str],
    family_name_first: bool,
) -> list[Entity]:
    """A family name takes the label and score of the first full name that has it.

    It may have been another kind of entity or none, but not part of a longer one.
    """
    full_names: dict[tuple[str, ...], Entity] = {}
    for entity in entities:
        if entity.label in person_labels:
            for name in _family_names(document.words_of(entity), family_name_first):
                full_names.setdefault(name, entity)
                full_names.setdefault(tuple(word.upper() for word in name), entity)
    single_words = (name[0] for name in full_names if len(name) == 1)
    missed = [Entity(i, i + 1, "") for i in document.outside(entities, single_words)]
    result = []
    for mention in sorted([*entities, *missed]):
        full = full_names.get(document.words_of(mention))
        if full and full.end <= mention.start and mention.label not in person_labels:
            result.append(mention._replace(label=full.label, score=full.score))
        elif mention.label:
            result.append(mention)
    return result


def _family_names(words: tuple[str, ...], first: bool) -> Iterator[tuple[str, ...]]:
    for length in range(1, min(len(words), _LONGEST_NAME + 1)):
        name = words[:length] if first else words[-length:]
        # Not an initial, "Jr.", a number or a stray lower-case word.
        edge = name[0] if first else name[-1]
        if (
            len(edge) > 1
            and edge[0].isalpha()
            and not edge.islower()
            and edge[-1] != "."
        ):
            yield name
