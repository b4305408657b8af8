"""Weighted-vote NER ensembles for spaCy, with weights from a genetic algorithm."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spacy_ga_ensemble.core.errors import EnsembleError, EnsembleWarning

if TYPE_CHECKING:
    from spacy_ga_ensemble.api.adjudicate import adjudicate
    from spacy_ga_ensemble.api.audit import audit
    from spacy_ga_ensemble.api.combine import combine
    from spacy_ga_ensemble.api.compare import compare
    from spacy_ga_ensemble.api.correct import correct
    from spacy_ga_ensemble.api.evaluate import evaluate
    from spacy_ga_ensemble.api.evolve import evolve
    from spacy_ga_ensemble.api.report import report
    from spacy_ga_ensemble.api.select_features import select_features
    from spacy_ga_ensemble.api.suggest import suggest
    from spacy_ga_ensemble.api.tag import tag
    from spacy_ga_ensemble.api.train import train
    from spacy_ga_ensemble.api.vote import vote
    from spacy_ga_ensemble.corpus import CorpusOptions, read_corpus

__all__ = [
    "CorpusOptions",
    "EnsembleError",
    "EnsembleWarning",
    "adjudicate",
    "audit",
    "combine",
    "compare",
    "correct",
    "evaluate",
    "evolve",
    "read_corpus",
    "report",
    "select_features",
    "suggest",
    "tag",
    "train",
    "vote",
]


def __getattr__(name: str) -> Any:
    """spaCy imports this package for every pipeline, so the API loads on first use."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "corpus" if name in ("CorpusOptions", "read_corpus") else f"api.{name}"
    return getattr(import_module(f"{__name__}.{module}"), name)


def __dir__() -> list[str]:
    return __all__
