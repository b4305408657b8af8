"""Weighted-vote NER ensembles for spaCy, with weights from a genetic algorithm."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spacy_ga_ensemble.core.errors import EnsembleError, EnsembleWarning

if TYPE_CHECKING:
    from spacy_ga_ensemble.analysis.adjudication import adjudicate
    from spacy_ga_ensemble.analysis.auditing import audit, correct
    from spacy_ga_ensemble.analysis.comparison import compare
    from spacy_ga_ensemble.analysis.evaluation import evaluate
    from spacy_ga_ensemble.analysis.page import report
    from spacy_ga_ensemble.analysis.suggestions import suggest
    from spacy_ga_ensemble.corpus.reading import CorpusOptions, read_corpus
    from spacy_ga_ensemble.pipeline.redacting import redact
    from spacy_ga_ensemble.pipeline.tagging import tag
    from spacy_ga_ensemble.training.combining import combine, vote
    from spacy_ga_ensemble.training.evolving import evolve
    from spacy_ga_ensemble.training.feature_selection import select_features
    from spacy_ga_ensemble.training.trainer import train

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
    "redact",
    "report",
    "select_features",
    "suggest",
    "tag",
    "train",
    "vote",
]
_HOMES = {
    "CorpusOptions": "corpus.reading",
    "adjudicate": "analysis.adjudication",
    "audit": "analysis.auditing",
    "combine": "training.combining",
    "compare": "analysis.comparison",
    "correct": "analysis.auditing",
    "evaluate": "analysis.evaluation",
    "evolve": "training.evolving",
    "read_corpus": "corpus.reading",
    "redact": "pipeline.redacting",
    "report": "analysis.page",
    "select_features": "training.feature_selection",
    "suggest": "analysis.suggestions",
    "tag": "pipeline.tagging",
    "train": "training.trainer",
    "vote": "training.combining",
}


def __getattr__(name: str) -> Any:
    """spaCy imports this package for every pipeline, so the API loads on first use."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
