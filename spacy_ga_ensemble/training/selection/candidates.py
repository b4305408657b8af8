"""The templates that a search chooses among."""

from collections.abc import Iterable

from spacy_ga_ensemble.features.recipe import TemplateSpec, expand


def candidates(specs: Iterable[TemplateSpec]) -> list[TemplateSpec]:
    """Each template once, however it is spelt, and none that is turned off."""
    distinct: dict[tuple[object, ...], TemplateSpec] = {}
    for spec in specs:
        if parts := tuple(expand(spec)):
            distinct.setdefault(parts, spec)
    return list(distinct.values())
