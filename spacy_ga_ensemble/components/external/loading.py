"""Finds an outside model, and notes in the pipeline's meta which one it was."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from spacy.language import Language

from spacy_ga_ensemble.components.external.system import System
from spacy_ga_ensemble.core.errors import EnsembleError, warn

# spaCy reads meta.json before it calls a factory, and a component's own files after.
_META_KEY = "external_models"


def _spacy_system(source: str) -> System:
    from spacy_ga_ensemble.components.external.spacy_pipeline import SpacySystem

    return SpacySystem(source)


def _transformer_system(source: str) -> System:
    try:
        from spacy_ga_ensemble.components.external.transformer import TransformerSystem
    except ImportError as error:
        raise ImportError(
            f"{error}; install spacy_ga_ensemble with its `transformers` extra"
        ) from error
    return TransformerSystem(source)


_KINDS: dict[str, tuple[str, Callable[[str], System]]] = {
    "pipeline": ("spaCy pipeline", _spacy_system),
    "transformer": ("Hugging Face model", _transformer_system),
}


def load_system(nlp: Language, member: str, setting: str, source: str) -> System:
    """`setting` is the factory's setting that names `source`."""
    kind, load = _KINDS[setting]
    notes = nlp.meta.get(_META_KEY, {})
    earlier = notes.get(member, {})
    folder = _folder(source, earlier)
    try:
        system = load(str(folder or source))
    # A failure in another's files or code can be of any type.
    except Exception as error:
        version = f" (version {earlier['version']})" if earlier.get("version") else ""
        raise EnsembleError(
            f"The member {member!r} needs the {kind} {source!r}{version}, which could "
            f"not be loaded: {str(error).strip().rstrip('.')}. Install it, or give its "
            f"name or folder as `{setting}` under [components.{member}] in the config."
        ) from error
    note = {"source": source, "version": system.version, "labels": list(system.labels)}
    for key in ("version", "labels"):
        if earlier.get(key, note[key]) != note[key]:
            warn(
                f"The member {member!r} was saved with a {kind} of {key} "
                f"{earlier[key]}, and {source!r} now has {note[key]}. The vote's "
                "weights may no longer suit it."
            )
    if folder and not Path(source).expanduser().is_absolute():
        note["folder"] = str(folder.resolve())
    nlp.meta[_META_KEY] = notes | {member: note}
    return system


def _folder(source: str, earlier: dict[str, Any]) -> Path | None:
    """A relative path also works from elsewhere, while the model stays in place."""
    places = [Path(source).expanduser()]
    if earlier.get("source") == source and "folder" in earlier:
        places.append(Path(earlier["folder"]))
    return next((place for place in places if place.is_dir()), None)
