"""Weights: everything needed to turn members' spans into entities."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Mask
from spacy_ga_ensemble.core.spans import OUTSIDE, Spans
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.voting.calibration import SHARE, Calibration, vote_features
from spacy_ga_ensemble.voting.candidates import Candidates
from spacy_ga_ensemble.voting.electorate import Electorate
from spacy_ga_ensemble.voting.explanation import Explanation, explanations
from spacy_ga_ensemble.voting.tally import Tally, majority_tally


@dataclass(frozen=True, eq=False)
class Weights:
    tally: Tally
    # Without one, an entity's confidence is its share of the votes.
    calibration: Calibration | None = None
    # The least confidence of an entity. Without one, an entity must beat `O`.
    threshold: float | None = None
    # Labels that the gold data lacked. They get the tokens that the rest leave free.
    majority_labels: tuple[str, ...] = ()
    table: str | None = None  # the fingerprint of the vote table that they came from
    search: State = field(default_factory=dict)  # held-out scores and the GA's history
    # By member, the fingerprint of the model that they were learned for, if known.
    models: Mapping[str, str] = field(default_factory=dict)

    @property
    def electorate(self) -> Electorate:
        return self.tally.electorate

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(self.electorate.labels + self.majority_labels))

    def with_threshold(self, setting: float | None) -> "Weights":
        """A threshold from a config or an option replaces their own, unless None."""
        return self if setting is None else replace(self, threshold=setting)

    def vote(self, spans: Mapping[str, Spans], text: Text) -> Spans:
        """The entities that win, with their confidence as scores."""
        *_, entities = self._election(spans, text)
        if self.threshold:
            entities = entities.take(self._sure_enough(entities))
        if not self.majority_labels:
            return entities
        others = self._majority.vote(spans, text)
        if not self.electorate.overlaps:
            others = _left_free(others, entities, text)
        return Spans.concatenate([entities, others])

    def explain(self, spans: Mapping[str, Spans], text: Text) -> list[Explanation]:
        """The vote on every candidate, in order of start."""
        entities = self.vote(spans, text)
        found: list[Explanation] = []
        for weights in [self, self._majority] if self.majority_labels else [self]:
            candidates, margins, elected = weights._election(spans, text)
            accepted = self._sure_enough(elected)
            final = set(entities)
            displaced = accepted & np.array([e not in final for e in elected], bool)
            found += explanations(
                weights.tally,
                candidates,
                margins,
                text,
                elected.take(~displaced),
                elected.take(accepted & ~displaced),
                self.threshold,
            )
        return sorted(found, key=lambda explanation: explanation.start)

    def uncounted(self, member: str, labels: Iterable[str]) -> list[str]:
        """Those of a member's labels that these weights neither count nor drop."""
        known = self.electorate.members[self.electorate.names.index(member)]
        meant = {label: known.label_map.get(label, label) for label in labels}
        return sorted(k for k, v in meant.items() if v not in {OUTSIDE, *known.labels})

    @cached_property
    def _majority(self) -> "Weights":
        electorate = replace(self.electorate, labels=self.majority_labels)
        return Weights(majority_tally(electorate), threshold=self.threshold)

    def _election(
        self, spans: Mapping[str, Spans], text: Text
    ) -> tuple[Candidates, Doubles, Spans]:
        electorate = self.electorate
        candidates = electorate.candidates(spans)
        margins = self.tally.margins(candidates, text)
        floor = 0.0 if self.threshold is None else threshold_floor(electorate)
        entities, weakest = electorate.elect(candidates, margins, floor)
        features = vote_features(self.tally, candidates, margins, entities, weakest)
        if self.calibration is None:
            confidence = features[:, SHARE]
        else:
            confidence = self.calibration.probabilities(features, entities)
        scores = confidence.astype(np.float32)
        return candidates, margins, Spans(entities.labels, entities.rows, scores)

    def _sure_enough(self, entities: Spans) -> Mask:
        """Scores are compared as users will see them, in double precision."""
        return np.asarray(entities.scores, dtype=np.float64) >= (self.threshold or 0)


def threshold_floor(electorate: Electorate) -> float:
    """The margin to beat when a threshold decides: a low one admits losers to `O`.

    Under the token rule those would change the extents of winners, so they stay out.
    """
    return -np.inf if electorate.rule == "span" else 0.0


def _left_free(spans: Spans, taken: Spans, text: Text) -> Spans:
    steps = np.zeros(len(text) + 1, dtype=np.int32)
    steps[taken.starts] += 1
    steps[taken.ends] -= 1
    return spans.take(~spans.touching(steps.cumsum()[:-1] > 0))
