"""The window of the six feature groups of Szarvas, Farkas & Kocsor (2006)."""

from collections.abc import Sequence

from spacy_ga_ensemble.features.source import offsets_in

WINDOW = (-4, 4)


def narrowed(window: Sequence[int], reach: int) -> tuple[int, int]:
    """The window, cut to `reach` tokens each way, for details that tell only nearby."""
    offsets = offsets_in(window)
    return min(max(offsets[0], -reach), 0), max(min(offsets[-1], reach), 0)
