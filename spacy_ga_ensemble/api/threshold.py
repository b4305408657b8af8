"""A threshold for one run of a pipeline."""

from collections.abc import Iterator
from contextlib import contextmanager

from spacy.language import Language
from spacy.pipeline import SpanCategorizer

from spacy_ga_ensemble.api.inputs import votes_in
from spacy_ga_ensemble.core.errors import EnsembleError


@contextmanager
def at_threshold(
    nlp: Language, threshold: float | None, spans_key: str | None = None
) -> Iterator[None]:
    """Sets that of the key's spancat or the last vote, and then puts it back."""
    if threshold is None:
        yield
        return
    for _, each in nlp.pipeline:
        if isinstance(each, SpanCategorizer) and each.key == spans_key:
            own, each.cfg["threshold"] = each.cfg["threshold"], threshold
            try:
                yield
            finally:
                each.cfg["threshold"] = own
            return
    votes = votes_in(nlp)
    if not votes:
        raise EnsembleError(
            "--threshold needs a pipeline with a weighted_vote_ner, or a spancat and "
            "its --spans-key, and this has none."
        )
    vote = votes[-1]
    if spans_key in vote.members:
        raise EnsembleError(f"--threshold is the vote's, and {spans_key} is a member.")
    setting, weights = nlp.get_pipe_config(vote.name).get("threshold"), vote.weights
    vote.threshold = threshold
    try:
        yield
    finally:
        vote.threshold = setting
        vote.set_weights(weights)
