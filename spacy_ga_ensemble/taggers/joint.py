"""Several members scored in one pass, which looks up each shared feature once."""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats, bounds_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.features.feature_set import FeatureSet
from spacy_ga_ensemble.features.index import FeatureIndex
from spacy_ga_ensemble.features.recipe import FeatureRecipe
from spacy_ga_ensemble.features.source import Column
from spacy_ga_ensemble.taggers.model import MemberModel
from spacy_ga_ensemble.taggers.summing import SummingTagger, sum_features

# A joint row has zeros for the members that lack its feature. This bounds the work and
# memory of those, as a multiple of the members' own.
_MOST_PADDING = 2


class JointModel:
    """The members' weight rows side by side."""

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
        sums = batch.shared(self, lambda: self._sums(batch))
        return _tagger(model).predict_from_batch(sums, self._firsts[model], batch)

    def _sums(self, batch: Batch) -> Floats:
        layer = self._index, self._weights, self._bias
        return sum_features(batch, self._features, *layer)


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
