"""The templates that a search chooses among."""

from collections.abc import Iterable

from spacy_ga_ensemble.features.recipe import TemplateSpec, expand
from spacy_ga_ensemble.features.templates.standard import STANDARD


def candidates(specs: Iterable[TemplateSpec]) -> list[TemplateSpec]:
    """Each template once, however it is spelt, and none that is turned off.

    The standard features are many templates, which are chosen one by one.
    """
    distinct: dict[tuple[object, ...], TemplateSpec] = {}
    for spec in specs:
        for each in STANDARD if spec in ("standard", {"name": "standard"}) else [spec]:
            if parts := tuple(expand(each)):
                distinct.setdefault(parts, each)
    return list(distinct.values())
