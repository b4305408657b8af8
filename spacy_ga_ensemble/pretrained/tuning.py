"""Trains adapted layers and their head together, an epoch at a time.

PyTorch has the layers and the hidden layer over them. The features' embeddings and the
CRF are those of `HeadCrf`, and hand it their gradient.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from spacy_ga_ensemble.core.arrays import Ints, Keys, bounds_of, ranges_from
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.storage import State, StoredFormat
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.pretrained.adapters import (
    AdaptedLayers,
    array_of,
    parameter_of,
    tensor_of,
)
from spacy_ga_ensemble.pretrained.tuned import (
    WINDOW_WORDS,
    Journal,
    TunedTagger,
    TuningJob,
    between_marks,
)
from spacy_ga_ensemble.pretrained.word_pieces import batched
from spacy_ga_ensemble.taggers.gradients import (
    dropout_mask,
    final_embeddings,
    lattice_gradients,
    new_transitions,
    update_transitions,
)
from spacy_ga_ensemble.taggers.lattice import Lattice, Steps
from spacy_ga_ensemble.taggers.learner import TrainingTable, handicap
from spacy_ga_ensemble.taggers.networks import InputTrainer, ProjectedTagger, Projection
from spacy_ga_ensemble.taggers.neural import NeuralTagger

_FORMAT = StoredFormat("epoch of tuning", 1)

_USUAL_TOKENS = 40_000  # an eighth as many get twice the epochs
_STEP_WORDS = 128
_FEWEST_STEPS = 16  # in an epoch; a small corpus gets smaller ones
_ALONE_ONE_IN = 3  # steps, since a text to tag may be one sentence
_SAMPLED_STEPS = 6
# For the layers, the projection and the output: the rate, and the share of warm-up.
_SCHEDULES = (0.0015, 0.1), (0.001, 0.025), (0.003, 0.1)
_HEAD_DROPOUT = 0.3
_LEAST_DEVIATION = 0.01


def fit_tuned(learner: TuningJob, table: TrainingTable, seed: int) -> TunedTagger:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # or the model would depend on their number
    try:
        with torch.enable_grad():
            return _Tuning(learner, table, seed).fit(learner.journal or Journal())
    finally:
        torch.set_num_threads(threads)


class _Tuning:
    def __init__(self, learner: TuningJob, table: TrainingTable, seed: int) -> None:
        self.learner, self.table, self.seed = learner, table, seed
        own, random = learner.settings, np.random.default_rng(seed)
        self.tags, self.gold = table.tags(own.scheme)
        self.steps = Steps.of(self.tags)
        self.windows = _windows(table.sentence_bounds, self.tags, self.gold)
        self.lower = table.dense[learner.inputs[0]]
        self.layers = AdaptedLayers(learner.files, learner.numbers, random)
        self.features = InputTrainer(table, (), own.width, own.dropout, random)
        self.transitions = new_transitions(self.steps, self.tags)
        with torch.no_grad():
            some = self._batches(random)[:_SAMPLED_STEPS]
            sample = torch.cat([self._states(*each, self.lower.rows) for each in some])
        self.mean = sample.mean(0)
        self.scales = 1 / sample.std(0, correction=0).clamp(_LEAST_DEVIATION)
        shapes = (len(self.mean), own.width), (own.width, len(self.tags))
        self.projection, self.output = (
            parameter_of(random.normal(0, 0.5 * shape[0] ** -0.5, shape))
            for shape in shapes
        )
        self.bias, self.tag_bias = (parameter_of(np.zeros(n)) for _, n in shapes)
        head = [self.bias, self.output, self.tag_bias]
        groups = self.layers.parameters, [self.projection], head
        self.parameters = [parameter for group in groups for parameter in group]
        self.optimizer = torch.optim.AdamW([{"params": g} for g in groups], fused=True)

    def fit(self, journal: Journal) -> TunedTagger:
        factor = (_USUAL_TOKENS / len(self.table)) ** (1 / 3)
        epochs = max(round(self.learner.settings.epochs * factor), 1)
        done = _FORMAT.load(journal.kept, "", self._restore) if journal.kept else 0
        for epoch in range(done, epochs):
            # An epoch's own, so that a resumed fit is the same as an unbroken one.
            random = np.random.default_rng([self.seed, epoch + 1])
            batches = self._batches(random)
            for turn, (tokens, bounds) in enumerate(batches):
                share = (epoch + (turn + 0.5) / len(batches)) / epochs
                self._step(tokens, bounds, share, random)
                journal.report(share)
            journal.keep(_FORMAT.dump(self._state() | {"epochs": epoch + 1}))
        return self._tagger()

    def _batches(self, random: np.random.Generator) -> list[tuple[Keys, Ints]]:
        """An epoch's: the tokens of each, and the bounds of its windows among them."""
        sizes = np.diff(self.windows)
        enough = min(_STEP_WORDS, len(self.table) // _FEWEST_STEPS)
        batches = []
        for chosen in batched(random.permutation(len(sizes)), sizes.item, enough):
            bounds = bounds_of(sizes[chosen])
            batches.append((ranges_from(self.windows[chosen], bounds), bounds))
        return batches

    def _states(
        self,
        tokens: Keys,
        bounds: Ints,
        rows: Ints,
        random: np.random.Generator | None = None,
    ) -> Tensor:
        words = self.lower.read(rows[tokens]).astype(np.float32)
        states, places = between_marks(words, bounds, self.learner.marks)
        marked = bounds + 2 * np.arange(len(bounds), dtype=np.int32)
        return self.layers.run(states, marked, random)[tensor_of(places)]

    def _step(
        self, tokens: Keys, bounds: Ints, share: float, random: np.random.Generator
    ) -> None:
        """share: how much of all the training is done."""

        def dropped(units: Tensor) -> Tensor:
            return units * tensor_of(dropout_mask(random, units.shape, _HEAD_DROPOUT))

        own, gold, pace = self.learner.settings, self.gold[tokens], 1 - share
        rows = self.lower.rows
        if self.lower.alone is not None and not random.integers(_ALONE_ONE_IN):
            rows = self.lower.alone
        states = (self._states(tokens, bounds, rows, random) - self.mean) * self.scales
        embedded = parameter_of(
            self.features.forward(tokens, int(random.integers(2**62)))
        )
        units = (embedded + dropped(states) @ self.projection + self.bias).relu()
        scores = dropped(units) @ self.output + self.tag_bias
        found = array_of(scores).copy()
        if not np.isfinite(found).all():
            raise EnsembleError(f"Tuning {self.learner.files.name} has diverged.")
        handicap(found, gold, float(own.margin), float(own.miss_margin))
        of_scores, of_steps = lattice_gradients(
            found, gold, bounds, self.steps, self.transitions.weights
        )
        scores.backward(tensor_of(of_scores))
        assert embedded.grad is not None
        self.features.update(array_of(embedded.grad), pace)
        update_transitions(self.transitions, of_steps, pace)
        torch.nn.utils.clip_grad_norm_(self.parameters, 1)
        groups = self.optimizer.param_groups
        for group, (rate, warm_up) in zip(groups, _SCHEDULES, strict=True):
            group["lr"] = rate * min(share / warm_up, pace / (1 - warm_up))
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _state(self) -> State:
        moments = [self.optimizer.state[each] for each in self.parameters]
        return {
            "arrays": [*self.features.embeddings, *self.transitions],
            "parameters": list(map(array_of, self.parameters)),
            "moments": [{k: array_of(v) for k, v in each.items()} for each in moments],
        }

    def _restore(self, state: State) -> int:
        """Returns the epochs that are done."""
        arrays = *self.features.embeddings, *self.transitions
        for own, kept in zip(arrays, state["arrays"], strict=True):
            own[:] = kept
        for parameter, kept, moments in zip(
            self.parameters, state["parameters"], state["moments"], strict=True
        ):
            parameter.detach().copy_(tensor_of(kept))
            self.optimizer.state[parameter] = {
                k: tensor_of(v) for k, v in moments.items()
            }
        return int(state["epochs"])

    def _tagger(self) -> TunedTagger:
        learner, own = self.learner, self.learner.settings
        hidden = NeuralTagger(
            *final_embeddings(self.table, self.features.embeddings, own.dropout),
            array_of(self.bias),
            Lattice.of_steps(self.tags, self.transitions.weights, own.temperature),
            array_of(torch.vstack([self.output, self.tag_bias])),
        )
        weights = array_of(self.projection * self.scales[:, None])
        projection = Projection(self.lower.origin, array_of(self.mean), weights)
        head = ProjectedTagger.around(hidden, {learner.inputs[0]: projection})
        return TunedTagger.over(head, learner.marks, self.layers.graphs())


def _windows(sentences: Ints, tags: TagSet, gold: Ints) -> Ints:
    """The bounds, with long sentences cut where no entity is."""
    free = np.append(np.flatnonzero(tags.allowed[0][gold]), len(gold))
    cuts = [np.arange(a, b, WINDOW_WORDS) for a, b in pairwise(sentences.tolist())]
    return np.union1d(sentences, free[free.searchsorted(np.concatenate(cuts))]).astype(
        "i4"
    )
