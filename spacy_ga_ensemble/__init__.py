"""Weighted-vote NER ensembles for spaCy, with weights from a genetic algorithm."""

from importlib import import_module
from typing import Any

from spacy_ga_ensemble.core.errors import EnsembleError

# spaCy imports this package for every pipeline, so the API loads on first use.
_MODULES = {
    "read_corpus": "corpus",
    "train": "api.train",
    "evolve": "api.evolve",
    "evaluate": "api.evaluate",
    "combine": "api.combine",
}

__all__ = ["EnsembleError"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
