"""`tuned_ner`, whose learner is made from the pipeline's encoder."""

from typing import Any

from spacy.language import Language

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.files import is_hidden
from spacy_ga_ensemble.pipeline.dense import FrozenEncoder, dense_sources
from spacy_ga_ensemble.pipeline.member import Member
from spacy_ga_ensemble.pretrained.encoder import Encoder
from spacy_ga_ensemble.pretrained.graph import Architecture, layer_graph
from spacy_ga_ensemble.pretrained.model_files import Checkpoint, ModelFiles
from spacy_ga_ensemble.pretrained.tuned import TuningJob, require_torch
from spacy_ga_ensemble.taggers.learner import TrainingTable
from spacy_ga_ensemble.taggers.tagger import Tagger


class TunedCrf(TuningJob):
    def fit(self, table: TrainingTable, seed: int) -> Tagger:
        from spacy_ga_ensemble.pretrained.tuning import fit_tuned

        return fit_tuned(self, table, seed)


class TunedMember(Member):
    """It is given settings for a learner, since only training may open the model."""

    _learner: Any

    @property
    def learner(self) -> Any:
        if not isinstance(self._learner, TunedCrf):
            self._learner = _learner_in(self.nlp, self.name, self._learner)
        return self._learner

    @learner.setter
    def learner(self, settings: Any) -> None:
        self._learner = settings


def _learner_in(nlp: Language, name: str, settings: Any) -> TunedCrf:
    require_torch()
    component = dense_sources(nlp).get(settings.encoder)
    if not isinstance(component, FrozenEncoder):
        raise EnsembleError(
            f"{name} tunes the encoder {settings.encoder!r}, but the pipeline has no "
            "ner_encoder of that name."
        )
    encoder = component.pretrained
    first = max(encoder.layers - settings.layers, 0)
    inputs, numbers = (f"{settings.encoder}:{first}",), range(first, encoder.layers)
    marks = encoder.mark_states(first)
    return TunedCrf(
        settings, inputs, numbers, _files_of(nlp, settings.encoder, encoder), marks
    )


def _files_of(nlp: Language, name: str, encoder: Encoder) -> ModelFiles:
    """Tuning starts from the exact weights, which a saved encoder has rounded."""
    config = nlp.config.interpolate()["components"][name]
    if not is_hidden(config["model"]):
        files = ModelFiles(config["model"], config["revision"])
        top = layer_graph(Checkpoint(files), Architecture.of(files), encoder.layers - 1)
        if top == encoder.graphs[-1]:
            return files
    raise EnsembleError(
        f"Tuning {name} again needs the model that it was made from. Give that as its "
        f"`model`, and any `revision`, under [components.{name}] in the config."
    )
