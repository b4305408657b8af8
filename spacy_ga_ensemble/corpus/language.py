"""The tokenizer for a language code, whether or not spaCy has the language."""

import spacy
from spacy.language import Language

from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.punctuation import split_at_dandas
from spacy_ga_ensemble.core.unspaced import split_unspaced

MULTILINGUAL = "xx"
RULE_BASED = {"@tokenizers": "spacy.Tokenizer.v1"}
_NO_SUCH_LANGUAGE = "[E048]"


def resolve_language(lang: str | None) -> str:
    """spaCy's code for the language, or `xx`, with a warning, if it lacks one."""
    code = (lang or MULTILINGUAL).strip().lower().replace("_", "-").split("-")[0]
    try:
        # spaCy imports `spacy.lang.<code>`, which also holds other modules.
        if code.isalpha() and len(code) <= 3:
            return spacy.util.get_lang_class(code).lang or MULTILINGUAL
    except ImportError as error:
        if _NO_SUCH_LANGUAGE not in str(error):
            raise EnsembleError(f"Cannot load language {lang!r}: {error}") from None
    warn(
        f"spaCy has no language {lang!r}, so the multilingual tokenizer "
        f"({MULTILINGUAL}) is used."
    )
    return MULTILINGUAL


def blank_pipeline(lang: str | None) -> Language:
    """An empty pipeline, whose tokenizer also splits at dandas and in unspaced text."""
    code = resolve_language(lang)
    try:
        nlp = spacy.blank(code)
    except ImportError:
        # Japanese, Korean, Thai and Vietnamese, without their word segmenters.
        nlp = spacy.blank(code, config={"nlp": {"tokenizer": RULE_BASED}})
    split_at_dandas(nlp.tokenizer)
    split_unspaced(nlp.tokenizer, code)
    return nlp
