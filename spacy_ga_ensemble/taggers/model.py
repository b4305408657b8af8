"""A fitted member with its stored form, and several members scored in one pass."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import cast

import numpy as np

from spacy_ga_ensemble.core.arrays import bounds_of
from spacy_ga_ensemble.core.batch import PIECE_TOKENS, Batch
from spacy_ga_ensemble.core.registry import TAGGERS, look_up_stored
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, StoredFormat, digest_of, require
from spacy_ga_ensemble.features.feature_set import FeatureIndex, FeatureSet, pieces_of
from spacy_ga_ensemble.features.source import Column, FeatureRecipe
from spacy_ga_ensemble.taggers.span_classifier import SpanTagger
from spacy_ga_ensemble.taggers.tagger import SummingTagger, Tagger, sum_features

_FORMAT = StoredFormat("member model", 1, compressed=True)

# A joint row has zeros for the members that lack its feature. This bounds the work and
# memory of those, as a multiple of the members' own.
_MOST_PADDING = 2
_MOST_AT_ONCE = 2 * PIECE_TOKENS


class MemberModel:
    """A fitted member: its features and its tagger."""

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
        if len(batch.text) <= _MOST_AT_ONCE:
            return self._predict(batch)
        pieces = self.features.in_pieces(batch)
        return _in_turn([(start, self._predict(each)) for start, each in pieces])

    def _predict(self, batch: Batch) -> Spans:
        tagger, bounds = self.tagger, batch.text.sentence_bounds
        if isinstance(tagger, SummingTagger | SpanTagger):
            layer = tagger.index, tagger.weights, tagger.bias
            sums = sum_features(batch, self.features, *layer)
            return tagger.decode(sums, 0, batch)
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
        return _FORMAT.dump(self.to_state())

    @classmethod
    def from_bytes(cls, data: bytes, source: str | PathLike[str]) -> "MemberModel":
        return _FORMAT.load(data, source, cls.from_state)

    @classmethod
    def from_state(cls, state: State) -> "MemberModel":
        features = FeatureSet.from_state(state["features"])
        stored, columns = state["tagger"], len(features.recipe.columns)
        require(stored["columns"] == columns, "the tagger has other columns")
        kind = look_up_stored(TAGGERS, stored["kind"])
        tagger = kind.from_state(stored["state"], columns)
        model = cls(features, tagger)
        model._fingerprint = state.get("fingerprint")
        require(isinstance(model._fingerprint, str | None), "a fingerprint is not text")
        return model


def _in_turn(found: list[tuple[int, Spans]]) -> Spans:
    """One tagger's spans in each piece of a text, after the piece's first token."""
    if len(found) == 1:
        return found[0][1]
    return Spans.concatenate([spans.shifted(start) for start, spans in found])


class JointModel:
    """Members' weight rows side by side, so a shared feature is looked up once."""

    def __init__(self, models: Sequence[MemberModel]) -> None:
        taggers = [_tagger(model) for model in models]
        numbers = {column: i for i, column in enumerate(_all_columns(models))}
        fitted = {each.source: each for m in models for each in m.features.sources}
        self._features = FeatureSet(FeatureRecipe(tuple(numbers)), fitted)
        self._index, ids = FeatureIndex.union(
            [tagger.index for tagger in taggers],
            [
                np.array([numbers[c] for c in m.features.recipe.columns], np.int32)
                for m in models
            ],
        )
        firsts = bounds_of([len(tagger.bias) for tagger in taggers]).tolist()
        self._firsts = dict(zip(models, firsts, strict=False))
        self._bias = np.concatenate([tagger.bias for tagger in taggers])
        self._weights = np.zeros((len(self._index), firsts[-1]), dtype=np.float16)
        for tagger, rows, first in zip(taggers, ids, firsts, strict=False):
            self._weights[rows, first : first + len(tagger.bias)] = tagger.weights

    def predict(self, model: MemberModel, batch: Batch) -> Spans:
        """What `model.predict` gives, but for the rounding of sums."""
        if len(batch.text) > _MOST_AT_ONCE:  # too many sums to keep for the others
            return model.predict(batch)
        layer = self._features, self._index, self._weights, self._bias
        sums = batch.shared(self, lambda: sum_features(batch, *layer))
        return _tagger(model).decode(sums, self._firsts[model], batch)


def join(models: Iterable[MemberModel]) -> dict[MemberModel, JointModel]:
    """The joint model of each member that gains from one."""
    groups: list[list[MemberModel]] = []
    for model in models:
        if isinstance(model.tagger, SummingTagger):
            fitting = (group for group in groups if _belong_together([*group, model]))
            if (group := next(fitting, None)) is None:
                groups.append([model])
            else:
                group.append(model)
    joints = ((group, JointModel(group)) for group in groups if len(group) > 1)
    return {model: joint for group, joint in joints for model in group}


def _belong_together(models: Sequence[MemberModel]) -> bool:
    sources = [each for model in models for each in model.features.sources]
    fitted_alike = len({s.key for s in sources}) == len({s.source for s in sources})
    if not fitted_alike or len({model.features.annotations for model in models}) > 1:
        return False
    widths = np.array([len(_tagger(model).bias) for model in models])
    apart = widths @ [len(model.features.recipe.columns) for model in models]
    return bool(len(_all_columns(models)) * widths.sum() < _MOST_PADDING * apart)


def _all_columns(models: Sequence[MemberModel]) -> list[Column]:
    return list(dict.fromkeys(c for m in models for c in m.features.recipe.columns))


def _tagger(model: MemberModel) -> SummingTagger:
    return cast(SummingTagger, model.tagger)
