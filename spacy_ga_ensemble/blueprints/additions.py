"""What the options of `train` add to a config."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from spacy.language import Language
from thinc.api import Config

from spacy_ga_ensemble.blueprints.editing import remove_members, vote_of
from spacy_ga_ensemble.blueprints.heads import (
    add_encoders,
    add_vectors,
    can_take_vectors,
)
from spacy_ga_ensemble.blueprints.outside_members import add_members
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.evolution.settings import NO_GOLD
from spacy_ga_ensemble.factories.encoder import DEFAULT_LAYERS
from spacy_ga_ensemble.factories.vote import FACTORY as VOTE
from spacy_ga_ensemble.features.recipe import TemplateSpec


@dataclass(frozen=True)
class Additions:
    features: Sequence[TemplateSpec] = ()
    lowercase: bool = False
    encoders: Sequence[PathArgument] = ()
    encoder_layers: int = DEFAULT_LAYERS
    keeps_members: bool = True  # or else `encoders` and `no_gold` remove the config's
    no_gold: bool = False
    spans_key: str | None = None
    vectors: PathArgument | None = None
    unlabelled: PathArgument | None = None
    encoding: str = "utf-8"
    gazetteers: Sequence[PathArgument] = ()
    members: Sequence[str] = ()
    label_maps: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def apply(self, config: Config) -> list[str]:
        """Returns the names that `members` got."""
        features = list(self.features)
        if self.no_gold and (vote := vote_of(config)):
            if not self.keeps_members:
                remove_members(config, vote)
            config["components"][vote] |= {"strategy": NO_GOLD, "parameters": {}}
        if self.spans_key is not None:
            if (vote := vote_of(config)) is None:
                raise EnsembleError(f"--spans-key needs a {VOTE} in the config.")
            config["components"][vote]["spans_key"] = self.spans_key
            # What `spacy train` prints, and chooses its best model by.
            scores = config.setdefault("training", {}).setdefault("score_weights", {})
            own = f"spans_{self.spans_key}"
            scores |= {"ents_f": 0.0, f"{own}_f": 1.0, f"{own}_p": 0.0, f"{own}_r": 0.0}
        if self.encoders:
            models = [str(each) for each in self.encoders]
            add_encoders(config, models, self.encoder_layers, self.keeps_members)
        if self.vectors is not None and can_take_vectors(config, str(self.vectors)):
            add_vectors(config, str(self.vectors))
        elif self.vectors is not None:
            features.append({"name": "vector_clusters", "pipeline": str(self.vectors)})
        if self.unlabelled is not None:
            reading = {"lang": config["nlp"]["lang"], "encoding": self.encoding}
            features.append(
                {"name": "unlabelled", "path": str(self.unlabelled), **reading}
            )
        features += [{"name": "word_list", "path": str(p)} for p in self.gazetteers]
        for settings in config["components"].values():
            _extend(config, settings, "features", features)
            _extend(config, settings, "augment", ["lowercase"] * self.lowercase)
        if not (self.members or self.label_maps):
            return []
        return add_members(config, self.members, self.label_maps)


def _extend(
    config: Config, settings: dict[str, Any], name: str, extra: Sequence[Any]
) -> None:
    if not extra or "factory" not in settings:
        return
    defaults = Language.get_factory_meta(settings["factory"]).default_config or {}
    if "features" in defaults and "augment" in defaults:
        # The setting may be a variable, such as ${vars.features}.
        resolved = Config({**config, "member": settings}, is_interpolated=False)
        own = resolved.interpolate()["member"].get(name, defaults[name])
        settings[name] = [*own, *extra]
