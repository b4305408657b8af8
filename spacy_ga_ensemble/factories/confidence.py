"""Registers `Span._.ga_ensemble_score`, so that saved Docs have it too."""

from spacy.tokens import Span


def _confidence(span: Span) -> float | None:
    from spacy_ga_ensemble.documents.entities import confidence_of

    return confidence_of(span)


Span.set_extension("ga_ensemble_score", getter=_confidence, force=True)
