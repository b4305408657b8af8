"""Scores of a pipeline, and of each of its members, on a labelled corpus."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from spacy.language import Language

from spacy_ga_ensemble.api.inputs import CorpusArgument, docs_of, load_pipeline
from spacy_ga_ensemble.components.vote import WeightedVote
from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.core.scoring import Score, score, score_by_label
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.corpus import Corpus, CorpusOptions
from spacy_ga_ensemble.fitting.running import pipeline_trial
from spacy_ga_ensemble.voting.electorate import Voter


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
    docs = docs_of(corpus, options or CorpusOptions(), nlp, on_read)
    trial = pipeline_trial(nlp, docs)
    gold, unknown = trial.gold.entities, trial.gold.unknown
    if not len(gold):
        raise EnsembleError("The test corpus has no entities to score against.")
    known = {label for labels in nlp.pipe_labels.values() for label in labels}
    if strange := sorted(set(gold.labels) - known - set(trial.entities.labels)):
        warn(
            f"The pipeline does not know the labels {', '.join(strange)}, so all "
            "their entities count as missed. --label-map renames or drops labels."
        )
    labels = score_by_label(trial.entities, gold, unknown)
    members = {
        name: score(Spans.from_triples(spans), gold, unknown)  # each span once
        for name, spans in trial.mapped(list(_voters(nlp))).items()
    }
    return Evaluation(sum(labels.values(), Score()), labels, members)


def _voters(nlp: Language) -> Iterator[Voter]:
    """The weights' label maps come last, as they include those that training added."""
    for _, vote in nlp.pipeline:
        if isinstance(vote, WeightedVote):
            yield from (Voter(n, frozenset(), m) for n, m in vote.label_maps.items())
            yield from vote.weights.electorate.members if vote.weights else ()
