"""Which span group a command reads, and the refusal of those that take none."""

from contextlib import suppress
from dataclasses import replace

from spacy.language import Language

from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.corpus import CorpusOptions
from spacy_ga_ensemble.documents.entities import entity_setters
from spacy_ga_ensemble.fitting.nesting import spans_key_of


def with_pipeline_key(
    options: CorpusOptions, nlp: Language, *, must_write: bool = False
) -> CorpusOptions:
    """The options with the key that was given, or else that of the pipeline's vote.

    must_write: whether to refuse a key for a flat pipeline, which has `doc.ents` alone.
    """
    given, own = options.spans_key, spans_key_of(nlp)
    settings = (nlp.get_pipe_config(name).get("spans_key") for name in nlp.pipe_names)
    keys = sorted({key for key in settings if isinstance(key, str)})
    is_flat = own is None and bool(entity_setters(nlp) or not keys)
    if given is None:
        if keys and own is None and not is_flat:
            warn(
                f"This pipeline writes doc.spans[{keys[0]!r}] and no doc.ents. To use "
                f"those spans, give --spans-key {keys[0]}."
            )
        return replace(options, spans_key=own)
    if given in keys or _writes(nlp, given):
        return options
    if is_flat and not must_write:
        if keys:
            warn(f"The pipeline has no doc.spans[{given!r}], so doc.ents is scored.")
        return options
    advice = f"It writes: {', '.join(keys)}." if keys else "Leave out --spans-key."
    raise EnsembleError(f"This pipeline does not write doc.spans[{given!r}]. {advice}")


def _writes(nlp: Language, key: str) -> bool:
    """No setting shows the group of a member, or of a user's own component."""
    with suppress(EnsembleError):  # as from a member that needs POS tags
        return key in nlp("A text.").spans
    return key in nlp.pipe_names


def refuse_nested(
    command: str, options: CorpusOptions, what: str | None = None
) -> None:
    """what: an input that was made for nested entities, such as "this ensemble"."""
    if what is not None or options.spans_key is not None:
        advice = (
            f"{what.capitalize()} was made for them, with --spans-key."
            if what
            else "Without --spans-key, it reads the outermost."
        )
        raise EnsembleError(
            f"`{command}` cannot take nested or overlapping entities. {advice}"
        )
