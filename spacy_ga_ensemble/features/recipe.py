"""From the `features` setting of a member to its columns."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.registry import Registry
from spacy_ga_ensemble.features.source import Column, Source

# A template's name, or a dict of its "name" and its settings.
TemplateSpec = str | Mapping[str, Any]


@dataclass(frozen=True)
class PreviousTags:
    """Asks the learner to see its own tags for this many preceding tokens."""

    count: int


Template = Callable[..., Sequence[Column | PreviousTags]]

TEMPLATES: Registry[Template] = Registry(
    "feature template", "spacy_ga_ensemble.features.templates"
)


@dataclass(frozen=True)
class FeatureRecipe:
    """The columns that a member wants, before any source is fitted."""

    columns: tuple[Column, ...]
    previous_tags: int = 0

    @classmethod
    def from_specs(cls, specs: Sequence[TemplateSpec]) -> "FeatureRecipe":
        parts = [part for spec in specs for part in expand(spec)]
        columns = tuple(dict.fromkeys(p for p in parts if isinstance(p, Column)))
        if not columns:
            raise EnsembleError('A member needs a feature template, such as "words".')
        counts = [part.count for part in parts if isinstance(part, PreviousTags)]
        return cls(columns, max(counts, default=0))

    @property
    def sources(self) -> list[Source]:
        """In a fixed order, so that members with the same ones share their fields."""
        atoms = (atom for column in self.columns for atom in column.atoms)
        return sorted({atom.source for atom in atoms}, key=lambda s: (s.name, repr(s)))

    @property
    def annotations(self) -> frozenset[str]:
        return frozenset(name for s in self.sources for name in s.annotations)


def expand(spec: TemplateSpec) -> Sequence[Column | PreviousTags]:
    if isinstance(spec, str):
        spec = {"name": spec}
    if not isinstance(spec, Mapping) or not isinstance(spec.get("name"), str):
        raise EnsembleError(
            'A feature is a template\'s name, or a dict such as {"name": "words", '
            f'"window": [-1, 1]}}, not {spec!r}.'
        )
    settings = dict(spec)
    template = TEMPLATES.get(settings.pop("name"))
    try:
        return template(**settings)
    except (TypeError, EnsembleError) as error:
        known = ", ".join(inspect.signature(template).parameters) or "none"
        raise EnsembleError(
            f"Cannot use the feature {dict(spec)}: {error} (its settings: {known})"
        ) from error
