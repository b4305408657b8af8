"""The tokenizer that the presets name, since they cannot know the language."""

from collections.abc import Callable
from typing import Any

from spacy import registry
from spacy.language import Language

OWN_TOKENIZER = "ga_ensemble.own_tokenizer.v1"


@registry.tokenizers(OWN_TOKENIZER)
def own_tokenizer() -> Callable[[Language], Any]:
    def create(nlp: Language) -> Any:
        from spacy_ga_ensemble.core.unspaced import split_unspaced
        from spacy_ga_ensemble.corpus.language import RULE_BASED

        def made(settings: dict[str, Any]) -> Any:
            return registry.resolve({"tokenizer": settings})["tokenizer"](nlp)

        try:
            tokenizer = made(nlp.default_config["nlp"]["tokenizer"])
        except ImportError:
            tokenizer = made(RULE_BASED)
        split_unspaced(tokenizer, nlp.lang)
        return tokenizer

    return create
