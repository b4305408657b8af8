"""Spans that overlap, dealt into levels within which none do."""

from collections.abc import Sequence

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.corpus.limits import MAX_NESTING
from spacy_ga_ensemble.corpus.tag_sequences import Entity

TOO_DEEP = f"entities are nested past the limit of {MAX_NESTING} levels."


class TooDeep(EnsembleError):
    pass


def levels_of(entities: Sequence[Entity]) -> list[list[Entity]]:
    """Each goes to the first level with room, the longest first: 0 is the outermost.

    Of two as long, the earlier goes first, and then the one that is given first.
    """
    length = max((end for _, end, _ in entities), default=0)
    levels: list[tuple[list[Entity], bytearray]] = [([], bytearray(length))]
    for entity in sorted(entities, key=lambda each: (each[0] - each[1], each[0])):
        start, end, _ = entity
        level = next((each for each in levels if each[1].find(1, start, end) < 0), None)
        if level is None:
            if len(levels) == MAX_NESTING:
                raise TooDeep(TOO_DEEP.capitalize())
            levels.append(level := ([], bytearray(length)))
        level[0].append(entity)
        level[1][start:end] = b"\1" * (end - start)
    return [sorted(members) for members, _ in levels]
