"""Scores of a pipeline, and of each of its members, on a labelled corpus."""

from collections.abc import Callable
from dataclasses import dataclass

from spacy.language import Language

from spacy_ga_ensemble.api.inputs import CorpusArgument, docs_of, load_pipeline
from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.core.scoring import Score, score, score_by_label
from spacy_ga_ensemble.corpus import Corpus, CorpusOptions
from spacy_ga_ensemble.fitting.predictions import predict


@dataclass(frozen=True)
class Evaluation:
    """Entity-level exact-match scores, on the corpus's own tokens."""

    overall: Score
    labels: dict[str, Score]
    members: dict[str, Score]

    def to_json(self) -> dict[str, object]:
        """The top-level keys are those of `spacy evaluate`."""
        return {
            **{f"ents_{key}": value for key, value in _rates(self.overall).items()},
            "ents_per_type": {name: _rates(s) for name, s in self.labels.items()},
            "members": {name: _rates(s) for name, s in self.members.items()},
        }


def _rates(result: Score) -> dict[str, float]:
    return {"p": result.precision, "r": result.recall, "f": result.f1}


def evaluate(
    pipeline: PathArgument | Language,
    corpus: CorpusArgument,
    *,
    options: CorpusOptions | None = None,
    on_read: Callable[[Corpus], None] | None = None,
) -> Evaluation:
    """Score a saved or loaded pipeline on a path, or on Docs."""
    nlp = load_pipeline(pipeline)
    predicted = predict(nlp, docs_of(corpus, options or CorpusOptions(), nlp, on_read))
    gold, unknown = predicted.gold.entities, predicted.gold.unknown
    if not len(gold):
        raise EnsembleError("The test corpus has no entities to score against.")
    known = {label for labels in nlp.pipe_labels.values() for label in labels}
    if strange := sorted(set(gold.labels) - known - set(predicted.entities.labels)):
        warn(
            f"The pipeline does not know the labels {', '.join(strange)}, so all "
            "their entities count as missed. --label-map renames or drops labels."
        )
    labels = score_by_label(predicted.entities, gold, unknown)
    return Evaluation(
        sum(labels.values(), Score()),
        labels,
        {name: score(s, gold, unknown) for name, s in predicted.members.items()},
    )
