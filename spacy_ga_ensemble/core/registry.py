"""The parts that other packages may add to: templates, sources and taggers."""

from importlib import import_module
from typing import Any

import catalogue

from spacy_ga_ensemble.core.errors import check_choice
from spacy_ga_ensemble.core.storage import NeedsOtherCode

TEMPLATES = catalogue.create("spacy_ga_ensemble", "feature template")
SOURCES = catalogue.create("spacy_ga_ensemble", "feature source")
TAGGERS = catalogue.create("spacy_ga_ensemble", "tagger")

# Every module that registers a part. They are imported when a name is first missed, so
# a stored model finds its parts whatever else has been imported.
_BUILT_IN = (
    "features.context",
    "features.ekbal_saha",
    "features.evidence",
    "features.spelling",
    "features.szarvas",
    "features.word_lists",
    "taggers.boosted",
    "taggers.lookup",
    "taggers.networks",
    "taggers.neural",
    "taggers.perceptron",
    "taggers.recurrent",
    "taggers.span_classifier",
    "taggers.stepwise",
    "taggers.tagger",
    "pretrained.clusters",
    "pretrained.tuned",
    "pretrained.vectors",
)


def look_up(registry: catalogue.Registry, name: str) -> Any:
    """The part that a config names."""
    if not _has(registry, name):
        check_choice(registry.namespace[-1], name, sorted(registry.get_all()))
    return registry.get(name)


def look_up_stored(registry: catalogue.Registry, name: str) -> Any:
    """The part that a stored model names."""
    if not _has(registry, name):
        raise NeedsOtherCode(f"the {registry.namespace[-1]} {name!r}")
    return registry.get(name)


def load_built_in() -> None:
    for module in _BUILT_IN:
        import_module(f"spacy_ga_ensemble.{module}")


def _has(registry: catalogue.Registry, name: str) -> bool:
    if name not in registry:
        load_built_in()
    return name in registry
