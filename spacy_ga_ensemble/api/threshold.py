"""A threshold for one run of a pipeline."""

from collections.abc import Iterator
from contextlib import contextmanager

from spacy.language import Language

from spacy_ga_ensemble.components.vote import WeightedVote
from spacy_ga_ensemble.core.errors import EnsembleError


@contextmanager
def at_threshold(nlp: Language, threshold: float | None) -> Iterator[None]:
    """Sets that of the last vote, and leaves a caller's pipeline as it was."""
    if threshold is None:
        yield
        return
    votes = [each for _, each in nlp.pipeline if isinstance(each, WeightedVote)]
    if not votes:
        raise EnsembleError(
            "--threshold needs a pipeline with a weighted_vote_ner, and this has none."
        )
    vote = votes[-1]
    setting, weights = nlp.get_pipe_config(vote.name).get("threshold"), vote.weights
    vote.threshold = threshold
    try:
        yield
    finally:
        vote.threshold = setting
        vote.set_weights(weights)
