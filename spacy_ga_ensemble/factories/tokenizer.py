"""The tokenizer that the presets name, since they cannot know the language."""

from collections.abc import Callable
from typing import Any

from spacy import registry
from spacy.language import Language

OWN_TOKENIZER = "ga_ensemble.own_tokenizer.v1"


@registry.tokenizers(OWN_TOKENIZER)
def own_tokenizer() -> Callable[[Language], Any]:
    def create(nlp: Language) -> Any:
        settings = {"tokenizer": nlp.default_config["nlp"]["tokenizer"]}
        return registry.resolve(settings)["tokenizer"](nlp)

    return create
