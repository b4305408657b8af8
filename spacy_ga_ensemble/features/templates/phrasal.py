"""The phrase that a token is in, and the tags before it."""

from collections.abc import Sequence

from spacy_ga_ensemble.features.recipe import TEMPLATES, PreviousTags
from spacy_ga_ensemble.features.source import MAX_OFFSET, Column
from spacy_ga_ensemble.features.templates.annotations import Annotation
from spacy_ga_ensemble.features.templates.context import CONTEXT
from spacy_ga_ensemble.features.templates.group_settings import (
    WINDOW,
    check_switches,
    narrowed,
)


@TEMPLATES.register("phrasal")
def phrasal(
    chunks: bool = False, window: Sequence[int] = WINDOW
) -> list[Column | PreviousTags]:
    """The preceding words' tags, the place in a capitalised run, and chunk tags."""
    check_switches(chunks=chunks)
    parts: list[Column | PreviousTags] = [
        PreviousTags(-narrowed(window, MAX_OFFSET)[0]),
        CONTEXT.at("run_place"),
    ]
    if chunks:
        parts += Annotation("chunk").across(["value"], narrowed(window, 1))
    return parts
