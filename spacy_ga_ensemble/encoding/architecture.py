"""What a model's config.json says of its shape."""

import math
from dataclasses import dataclass
from typing import Any

from spacy_ga_ensemble.encoding.graph import ACTIVATIONS
from spacy_ga_ensemble.encoding.model_files import CONFIG, ModelFiles

_LIKE_ROBERTA = ("roberta", "xlm-roberta", "camembert")
_KINDS = ("bert", "distilbert", *_LIKE_ROBERTA)
_DISTILBERT_SETTINGS = {
    "hidden_size": "dim",
    "intermediate_size": "hidden_dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "hidden_act": "activation",
}


@dataclass(frozen=True)
class Architecture:
    kind: str
    layers: int
    width: int
    inner_width: int
    heads: int
    activation: str
    epsilon: float
    first_position: int

    @classmethod
    def of(cls, files: ModelFiles) -> "Architecture":
        config = files.config
        kind = config.get("model_type")
        if kind is None and "num_hidden_layers" in config:
            kind = "bert"  # the oldest configs name no type
        if kind not in _KINDS:
            raise files.unsuitable(
                f"its type is {kind!r}, and the types that work are {', '.join(_KINDS)}"
            )
        if config.get("is_decoder"):
            raise files.unsuitable("it is a decoder")
        if (positions := config.get("position_embedding_type")) not in (
            None,
            "absolute",
        ):
            raise files.unsuitable(f"its positions are {positions!r}, not absolute")

        def setting(name: str, default: Any, lowest: float | None = None) -> Any:
            if kind == "distilbert":
                name = _DISTILBERT_SETTINGS.get(name, name)
            value = config.get(name, default)
            wrong_type = type(value) is not type(default)
            if wrong_type or (lowest is not None and not lowest <= value < math.inf):
                raise files.unsuitable(f"its {CONFIG} has {name} = {value!r}")
            return value

        # The defaults are those of `transformers`.
        found = cls(
            kind,
            setting("num_hidden_layers", 6 if kind == "distilbert" else 12, 1),
            setting("hidden_size", 768, 1),
            setting("intermediate_size", 3072, 1),
            setting("num_attention_heads", 12, 1),
            setting("hidden_act", "gelu"),
            setting("layer_norm_eps", 1e-12, 0),
            setting("pad_token_id", 1, 0) + 1 if kind in _LIKE_ROBERTA else 0,
        )
        if found.activation not in ACTIVATIONS:
            raise files.unsuitable(f"its activation {found.activation!r} is unknown")
        if found.width % found.heads:
            raise files.unsuitable(
                f"{found.heads} heads do not divide its width of {found.width}"
            )
        return found
