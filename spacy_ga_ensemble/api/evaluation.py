"""The scores that `evaluate` gives."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field

import numpy as np

from spacy_ga_ensemble.core.differences import count_kinds, differences
from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.nesting import is_flat
from spacy_ga_ensemble.core.partial_scores import PartialScore, partial_scores
from spacy_ga_ensemble.core.scoring import Score, inner_and_outer, score, score_by_label
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.text import LabelledText
from spacy_ga_ensemble.voting.trial import Trial


@dataclass(frozen=True)
class Evaluation:
    """Entity-level scores on the corpus's own tokens: exact matches, unless partial."""

    overall: Score
    labels: dict[str, Score]
    members: dict[str, Score]
    errors: dict[str, int] = field(default_factory=dict)  # by kind
    # Under the gold's label, or the predicted one where the gold has no entity.
    errors_by_label: dict[str, dict[str, int]] = field(default_factory=dict)
    # By scheme. The schemes are for flat entities, so there are none if any overlap.
    partial_match: dict[str, PartialScore] = field(default_factory=dict)
    # Entities whose words were, or were not, an entity in training, if that is known.
    seen: Score | None = field(default=None, compare=False)
    new: Score | None = field(default=None, compare=False)
    # With a spans key: entities that lie inside a longer one, and the others.
    inner: Score | None = None
    outer: Score | None = None
    spans_key: str | None = None

    def to_json(self) -> dict[str, object]:
        """The keys that start with `ents_` or `spans_` are `spacy evaluate`'s."""
        parts = {n: getattr(self, n) for n in ("seen", "new", "inner", "outer")}
        kind = "ents" if self.spans_key is None else f"spans_{self.spans_key}"
        return {
            **{f"{kind}_{key}": value for key, value in _rates(self.overall).items()},
            f"{kind}_per_type": {name: _rates(s) for name, s in self.labels.items()},
            "members": {name: _rates(s) for name, s in self.members.items()},
            "errors": self.errors,
            "errors_by_label": self.errors_by_label,
            "partial_match": {
                name: _rates(s) | asdict(s) for name, s in self.partial_match.items()
            },
            **{name: _rates(s) | asdict(s) for name, s in parts.items() if s},
        }


def check_gold_labels(trial: Trial, known: Iterable[str], subject: str) -> None:
    """subject: how the warning starts, such as "The pipeline does not know"."""
    gold = trial.gold.entities
    if not len(gold):
        raise EnsembleError("The test corpus has no entities to score against.")
    if unknown := sorted(set(gold.labels) - {*known, *trial.entities.labels}):
        warn(
            f"{subject} the labels {', '.join(unknown)}, so all their entities count "
            "as missed. --label-map renames or drops labels."
        )


def evaluation_of(
    predicted: Spans,
    gold: LabelledText,
    members: Mapping[str, Spans],
    training: LabelledText | None,
    spans_key: str | None = None,
) -> Evaluation:
    """A prediction that touches an unknown token is neither right nor wrong."""
    predicted = predicted.take(~predicted.touching(gold.unknown))
    labels = score_by_label(predicted, gold.entities)
    found = list(differences(predicted, gold.entities))
    by_label = defaultdict(list)
    for difference in found:
        by_label[(difference.gold or difference.predicted)[0][2]].append(difference)
    is_nested = not (is_flat(predicted) and is_flat(gold.entities))
    seen = new = inner = outer = None
    if training is not None:
        seen, new = _seen_and_new(predicted, gold, training)
    if spans_key is not None:
        inner, outer = (
            score(*pair) for pair in inner_and_outer(predicted, gold.entities)
        )
    return Evaluation(
        sum(labels.values(), Score()),
        labels,
        {
            # Each span counts once.
            name: score(Spans.from_triples(spans), gold.entities, gold.unknown)
            for name, spans in members.items()
        },
        count_kinds(found),
        {label: count_kinds(by_label[label]) for label in labels},
        {} if is_nested else partial_scores(list(predicted), list(gold.entities)),
        *(seen, new, inner, outer, spans_key),
    )


def _seen_and_new(
    predicted: Spans, gold: LabelledText, training: LabelledText
) -> tuple[Score, Score]:
    known = set(_names(training.entities, training))
    ours, theirs = (
        np.array([name in known for name in _names(spans, gold)], dtype=bool)
        for spans in (predicted, gold.entities)
    )
    return (
        score(predicted.take(ours), gold.entities.take(theirs)),
        score(predicted.take(~ours), gold.entities.take(~theirs)),
    )


def _names(spans: Spans, corpus: LabelledText) -> list[str]:
    """Without spaces, since two corpora may split a name into different tokens."""
    words = corpus.text.words.to_list()
    return ["".join(words[start:end]) for start, end, _ in spans]


def _rates(result: Score | PartialScore) -> dict[str, float]:
    return {"p": result.precision, "r": result.recall, "f": result.f1}
