"""What a search found, and the record of it that the weights carry."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

from spacy_ga_ensemble.core.scoring import Score
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.voting.weights import Weights


@dataclass(frozen=True, eq=False)
class SearchResult:
    """Every score comes from text that the member or strategy was not fitted on.

    With no gold, every score is an estimate, and `estimates` is not empty.
    """

    weights: Weights
    strategy: str  # the one that was asked for
    beta: float
    members: Mapping[str, Score]
    strategies: Mapping[str, Score]  # the baselines, and the one that was asked for
    # The same, on the dev set alone. Empty without one.
    dev_members: Mapping[str, Score]
    dev_strategies: Mapping[str, Score]
    kept: str  # the name of a strategy or of a member
    reason: str
    pruned: tuple[str, ...] = ()
    history: tuple[tuple[float, ...], ...] = ()  # each run's best fitness by generation
    front: tuple[tuple[float, float], ...] = ()  # NSGA-II's precision and recall
    # By member, and then by label.
    estimates: Mapping[str, Mapping[str, Score]] = field(default_factory=dict)

    def with_threshold(self, setting: float | None) -> "SearchResult":
        """A search knows of no threshold, so one is put on its weights afterwards."""
        return replace(self, weights=self.weights.with_threshold(setting))

    def recorded(self) -> "SearchResult":
        """With the record of it in its weights."""
        return replace(self, weights=replace(self.weights, search=self.record()))

    def record(self) -> State:
        """For `Weights.search`."""
        state: State = {
            name: getattr(self, name)
            for name in ("strategy", "beta", "kept", "reason", "pruned")
        }
        for name in _SCORES:
            scores = getattr(self, name)
            state[name] = {key: asdict(score) for key, score in scores.items()}
        for name in _CURVES:
            state[name] = [[round(x, 5) for x in row] for row in getattr(self, name)]
        if self.estimates:
            state["estimates"] = {
                name: {label: asdict(score) for label, score in scores.items()}
                for name, scores in self.estimates.items()
            }
        return state

    @classmethod
    def of(cls, weights: Weights) -> "SearchResult | None":
        """The search that made these weights, if they still carry its record."""
        state = weights.search
        try:
            members, strategies, dev_members, dev_strategies = (
                {key: Score(**counts) for key, counts in state[name].items()}
                for name in _SCORES
            )
            history, front = (tuple(map(tuple, state[name])) for name in _CURVES)
            return cls(
                weights,
                state["strategy"],
                state["beta"],
                members,
                strategies,
                dev_members,
                dev_strategies,
                state["kept"],
                state["reason"],
                tuple(state["pruned"]),
                history,
                front,
                {
                    name: {label: Score(**counts) for label, counts in own.items()}
                    for name, own in state.get("estimates", {}).items()
                },
            )
        except (KeyError, TypeError, AttributeError):
            return None


_SCORES = ("members", "strategies", "dev_members", "dev_strategies")
_CURVES = ("history", "front")
