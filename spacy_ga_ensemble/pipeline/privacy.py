"""Keeping the training words, and the paths of private files, out of what is saved.

A component holds a copy of each file that it has read, so it needs the path no more.
What it cannot hold, the meta lists as a requirement.
"""

import copy
import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.util import get_package_version
from spacy.vocab import Vocab

from spacy_ga_ensemble.core.files import hidden, hidden_if_local, is_hidden, write_whole
from spacy_ga_ensemble.features.source import FeatureRecipe

DISTRIBUTION = "spacy_ga_ensemble"
_PATHS_FILE = "paths.json"  # in the work folder, which is as private as the corpus
# The setting that may be a path, for each factory and feature template that has one.
_SETTINGS = {
    "pattern_ner": ("path", hidden),
    "weighted_vote_ner": ("weights", hidden),
    "ner_encoder": ("model", hidden_if_local),
    "ner_vectors": ("pipeline", hidden_if_local),
    "word_list": ("path", hidden),
    "unlabelled": ("path", hidden),
    "vector_clusters": ("pipeline", hidden_if_local),
}


def guard_saving(nlp: Language) -> None:
    """From now on, the pipeline saves no training words and no private paths.

    spaCy saves the vocab and the config itself, with no hook but one that only `spacy
    train` calls. So this one pipeline's two methods of saving are replaced.
    """
    for method in ("to_disk", "to_bytes"):
        setattr(nlp, method, partial(_save, nlp, method))


def _save(nlp: Language, method: str, /, *arguments: Any, **keywords: Any) -> Any:
    return getattr(type(nlp), method)(_without_secrets(nlp), *arguments, **keywords)


def _without_secrets(nlp: Language) -> Language:
    """A stand-in that is only to be saved, since a vocab cannot forget a word."""
    vocab, saved = nlp.vocab, copy.copy(nlp)
    # The labels of some components, such as a lemmatizer's edit trees, hold strings.
    labels = [getattr(each, "label_data", None) for _, each in nlp.components]
    kept = {*_strings_in([nlp.pipe_labels, labels])}
    keys = getattr(vocab.vectors, "key2row", ())
    kept.update(vocab.strings[key] for key in keys if key in vocab.strings)
    getters = vocab.lex_attr_getters  # type: ignore[attr-defined]
    saved.vocab = Vocab(getters, strings=sorted(kept))
    saved.vocab.lookups = vocab.lookups
    vectors = copy.copy(vocab.vectors)
    # A vocab takes in the strings of its vectors, and the copy has all the old ones.
    vectors.strings, vectors.name = saved.vocab.strings, vocab.vectors.name
    saved.vocab.vectors = vectors
    saved.config = nlp.config.copy()
    hide_paths(saved)
    return saved


def hide_paths(nlp: Language, work: Path | None = None) -> None:
    """Take them out of the config. `work` keeps those that members are fitted from."""
    for name, component in nlp.components:
        nlp.get_pipe_config(name).update(getattr(component, "saved_settings", {}))
        is_encoder = nlp.get_pipe_meta(name).factory == "ner_encoder"
        if extra := "encoder" if is_encoder else getattr(component, "needs_extra", ""):
            needed = {*nlp.meta.get("requirements", ()), requirement_of(extra)}
            nlp.meta["requirements"] = sorted(needed)
    listed = nlp.meta.get("requirements", [])
    # Otherwise `spacy package` would hold the pipeline to this minor release.
    if not any(each.startswith(DISTRIBUTION) for each in listed):
        nlp.meta["requirements"] = sorted([*listed, requirement_of()])
    own, before = _component_paths(nlp), nlp.config.interpolate()
    if work is not None and own:
        noted = _noted_paths(work) | {new: path for path, new in own.items()}
        write_whole(work / _PATHS_FILE, json.dumps(noted).encode())
    paths = set(_strings_in(before.get("paths")))
    reading = [before.get(name) for name in ("corpora", "initialize", "pretraining")]
    paths.update(_strings_in(reading, under="path"))
    for key in ("vectors", "init_tok2vec", "vocab_data"):
        paths.update(_strings_in(before.get("initialize", {}).get(key)))
    paths -= {"train.spacy", "dev.spacy"}  # as the presets have them
    changes = own | {path: hidden(path) for path in paths}
    if not changes:
        return
    # A variable stays where it still serves.
    config = nlp.config
    for section in config.keys() - {"nlp", "components", "training"}:
        config[section] = _replaced_in(config[section], before[section], changes)
    after = nlp.config.interpolate()
    for key, value in before["nlp"].items():
        if after["nlp"][key] != value:
            config["nlp"][key] = value
    for name, settings in before["components"].items():
        key, _ = _SETTINGS.get(settings["factory"], ("features", None))
        for setting, value in settings.items():
            wanted = _replaced(value, own) if setting == key else value
            if after["components"][name][setting] != wanted:
                nlp.get_pipe_config(name)[setting] = wanted


def requirement_of(extra: str = "") -> str:
    """This release or any later one, since those open what it stores."""
    release = get_package_version(DISTRIBUTION) or 0
    return f"{DISTRIBUTION}{extra and f'[{extra}]'}>={release}"


def restore_paths(nlp: Language, name: str, work: Path) -> bool:
    """Let a saved member be fitted again. False if `work` lacks one of its paths."""
    features = nlp.config.interpolate()["components"][name]["features"]
    if any(map(is_hidden, _strings_in(features))):
        features = _replaced(features, _noted_paths(work))
        nlp.get_pipe_config(name)["features"] = features
        member: Any = nlp.get_pipe(name)
        member.features = FeatureRecipe.from_specs(features)
    return not any(map(is_hidden, _strings_in(features)))


def _noted_paths(work: Path) -> dict[str, str]:
    file = work / _PATHS_FILE
    return json.loads(file.read_bytes()) if file.is_file() else {}


def _component_paths(nlp: Language) -> dict[str, str]:
    """Each with what stands in for it."""
    paths = {}
    for name, config in nlp.config.interpolate()["components"].items():
        parts = [(config["factory"], config)]
        if getattr(nlp.get_pipe(name), "model", None):  # or it has yet to read them
            specs = config.get("features") or ()
            parts += [(s.get("name"), s) for s in specs if isinstance(s, Mapping)]
        for kind, settings in parts:
            if kind in _SETTINGS:
                key, hide = _SETTINGS[kind]
                if (path := settings.get(key)) and hide(path) != path:
                    paths[path] = hidden(path)
    return paths


def _replaced_in(written: Any, meant: Any, changes: Mapping[str, str]) -> Any:
    """`meant` is what is `written` with its variables filled in."""
    if isinstance(written, Mapping):
        return {k: _replaced_in(v, meant[k], changes) for k, v in written.items()}
    is_variable = isinstance(written, str) and re.fullmatch(r"\$\{[^}]*\}", written)
    changed = _replaced(meant, changes)
    return written if is_variable or changed == meant else changed


def _replaced(value: Any, changes: Mapping[str, str]) -> Any:
    if isinstance(value, Mapping):
        # A word list may be called "words", as a template is.
        return {
            key: each if key == "name" else _replaced(each, changes)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [_replaced(e, changes) if isinstance(e, Mapping) else e for e in value]
    return changes.get(value, value) if isinstance(value, str) else value


def _strings_in(value: Any, under: str | None = None) -> Iterator[str]:
    """All of them, or only those within a setting of that name."""
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _strings_in(each, None if key == under else under)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _strings_in(each, under)
    elif isinstance(value, str) and under is None:
        yield value
