"""A fitted member: its features and its tagger."""

from os import PathLike

from spacy_ga_ensemble.core.batch import PIECE_TOKENS, Batch
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import (
    NeedsOtherCode,
    State,
    StoredFormat,
    digest_of,
    require,
)
from spacy_ga_ensemble.features.feature_set import FeatureSet, pieces_of
from spacy_ga_ensemble.taggers.summing import SummingTagger, sum_features
from spacy_ga_ensemble.taggers.tagger import TAGGERS, Tagger

MODEL_FORMAT = StoredFormat("member model", 1, compressed=True)


class MemberModel:
    def __init__(self, features: FeatureSet, tagger: Tagger) -> None:
        self.features = features
        self.tagger = tagger
        self._fingerprint: str | None = None

    @property
    def fingerprint(self) -> str:
        """Tells it from the model of another training."""
        return self._fingerprint or self.to_state()["fingerprint"]

    @property
    def inputs(self) -> tuple[str, ...]:
        """The dense arrays that a batch must have."""
        return tuple(getattr(self.tagger, "inputs", ()))

    def predict(self, batch: Batch) -> Spans:
        if len(batch.text) <= 2 * PIECE_TOKENS:
            return self._predict(batch)
        return _in_turn(
            [(at.start, self._predict(each)) for at, each in batch.pieces()]
        )

    def _predict(self, batch: Batch) -> Spans:
        tagger, bounds = self.tagger, batch.text.sentence_bounds
        if isinstance(tagger, SummingTagger):
            layer = tagger.index, tagger.weights, tagger.bias
            sums = sum_features(batch, self.features, *layer)
            return tagger.predict_from_batch(sums, 0, batch)
        fields, found = self.features.fields(batch), []
        for piece in pieces_of(bounds):
            values = self.features.columns(fields, piece)
            found.append((piece[0], tagger.predict(values, piece - piece[0])))
        return _in_turn(found)

    def to_state(self) -> State:
        tagger: State = {"kind": self.tagger.kind, "state": self.tagger.to_state()}
        tagger["columns"] = len(self.features.recipe.columns)
        state = {"features": self.features.to_state(), "tagger": tagger}
        # Computed once and then carried, so it outlasts any change in the stored form.
        self._fingerprint = self._fingerprint or digest_of(state)[:16]
        return state | {"fingerprint": self._fingerprint}

    def to_bytes(self) -> bytes:
        return MODEL_FORMAT.dump(self.to_state())

    @classmethod
    def from_bytes(cls, data: bytes, source: str | PathLike[str]) -> "MemberModel":
        return MODEL_FORMAT.load(data, source, cls.from_state)

    @classmethod
    def from_state(cls, state: State) -> "MemberModel":
        features = FeatureSet.from_state(state["features"])
        stored, columns = state["tagger"], len(features.recipe.columns)
        require(stored["columns"] == columns, "the tagger has other columns")
        if stored["kind"] not in TAGGERS.names():
            raise NeedsOtherCode(f"the tagger {stored['kind']!r}")
        tagger = TAGGERS.get(stored["kind"]).from_state(stored["state"], columns)
        model = cls(features, tagger)
        model._fingerprint = state.get("fingerprint")
        require(isinstance(model._fingerprint, str | None), "a fingerprint is not text")
        return model


def _in_turn(found: list[tuple[int, Spans]]) -> Spans:
    """One tagger's spans in each piece of a text, after the piece's first token."""
    if len(found) == 1:
        return found[0][1]
    return Spans.concatenate([spans.shifted(start) for start, spans in found])
