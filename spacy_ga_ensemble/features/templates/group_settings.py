"""The settings shared by the six feature groups of Szarvas et al. (2006)."""

from collections.abc import Sequence

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.features.source import offsets_in

WINDOW = (-4, 4)


def narrowed(window: Sequence[int], reach: int) -> tuple[int, int]:
    """The window, cut to `reach` tokens each way, for details that tell only nearby."""
    offsets = offsets_in(window)
    return min(max(offsets[0], -reach), 0), max(min(offsets[-1], reach), 0)


def check_switches(**switches: object) -> None:
    """The string "false" would count as true."""
    for setting, value in switches.items():
        if not isinstance(value, bool):
            raise EnsembleError(f"`{setting}` is true or false, not {value!r}.")
