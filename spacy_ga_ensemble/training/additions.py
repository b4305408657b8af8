"""The members and features that a plan adds to its config."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.util import get_installed_models, get_package_path, load_meta
from thinc.api import Config

from spacy_ga_ensemble.core.errors import EnsembleError, InputError, corpus_option
from spacy_ga_ensemble.core.files import unpacked_path
from spacy_ga_ensemble.corpus.label_maps import MemberMaps, for_config, tag_number
from spacy_ga_ensemble.pipeline.overruling import RULES
from spacy_ga_ensemble.pipeline.ready_rules import READY
from spacy_ga_ensemble.pipeline.rule_files import as_sources, split_source
from spacy_ga_ensemble.pretrained.tuned import require_torch
from spacy_ga_ensemble.pretrained.vectors import vocab_with_vectors
from spacy_ga_ensemble.training.plan import TrainPlan, named
from spacy_ga_ensemble.voting.settings import NO_GOLD, VOTE_FACTORY

Settings = dict[str, Any]

_NETWORKS = ("neural_ner", "recurrent_ner", "dense_ner", "span_ner")
_EVERYTHING = ["standard", "first_pass"]
# No memory of labels, so these heads lean on the encoder for names that are new.
_SPELLING = [
    {"name": "folded_words", "window": [0, 0]},
    {"name": "shapes", "window": [0, 0]},
    {"name": "folded_affixes", "prefixes": [2, 3, 4], "suffixes": [1, 2, 3, 4]},
    *("sentence_case", "document_case", "training_case", "capitalised_runs"),
    *("other_mentions", "document_opening"),
]
_CONTEXT = 300  # the most pieces of neighbouring sentences that are read together
_LSTM = {"factory": "recurrent_ner", "epochs": 6, "miss_margin": 3.0}
# An encoder's heads. Their inputs are percentages of its depth, which only the model
# knows. None reads the last layer alone, which is poor in a sentence-embedding model.
_HEADS: dict[str, Settings] = {
    "head": {"factory": "dense_ner", "inputs": (50, 100), "features": _EVERYTHING},
    "lstm": {**_LSTM, "inputs": (0, 83), "features": _EVERYTHING},
    "spans": {"factory": "span_ner", "inputs": (33, 67, 100), "features": _SPELLING},
}
_RECASER_LAYERS = 4, 6  # no deeper, since it has the whole corpus encoded once more
# With a pretrained model, these take the place of the `accuracy` preset's last three.
_EVIDENCE_MEMBERS = ("evidence", "evidence_perceptron", "trees")
_LSTM_FEATURES = {
    "lstm": _EVERYTHING,
    # It has to learn the context for itself, so it errs in other places.
    "plain_lstm": [
        *({"name": n, "window": [0, 0]} for n in ("words", "folded_words", "shapes")),
        {
            "name": "folded_affixes",
            "prefixes": [1, 2, 3, 4, 5, 6],
            "suffixes": [1, 2, 3, 4, 5],
        },
        *("hyphen_parts", "sentence_case", "document_case", "training_case"),
        *("capitalised_runs", "other_mentions", "document_opening"),
    ],
}
_ON_THE_HUB = re.compile(
    r"(?:https://huggingface\.co/)?(?P<model>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>.+))?"
)
_FILE_SUFFIXES = (".jsonl", ".json", ".ndjson", ".txt", ".csv", ".gz")
_SPACY_MODEL = re.compile(r"[a-z]{2,3}_\w+_(?:sm|md|lg|trf)")


def apply_plan(
    config: Config, plan: TrainPlan, label_maps: MemberMaps, *, is_default: bool
) -> list[str]:
    """Add what the plan asks for, and return the names that its `members` got.

    label_maps: the plan's, loaded.
    is_default: whether this is the default preset, whose own members make way for an
    encoder's, or cannot be trained with no gold.
    """
    options, components = plan.corpus_options, config["components"]
    votes = [n for n, each in components.items() if each.get("factory") == VOTE_FACTORY]

    def vote_for(needed_by: str) -> str:
        if not votes:
            raise EnsembleError(f"{needed_by} needs a {VOTE_FACTORY} in the config.")
        return votes[0]

    if is_default and (plan.no_gold or plan.encoders):
        own_members = components[votes[0]]["members"]
        _remove(config, votes[0], own_members + ["recaser"] * plan.no_gold)
    if plan.preset == "accuracy" and (plan.encoders or plan.vectors is not None):
        _remove(config, votes[0], _EVIDENCE_MEMBERS)
        for name, templates in _LSTM_FEATURES.items():
            lstm = {"factory": "recurrent_ner", "features": templates}
            _add_before_vote(config, votes[0], name, lstm, votes=True)
    if plan.no_gold and votes:
        components[votes[0]] |= {"strategy": NO_GOLD, "parameters": {}}
    if (key := options.spans_key) is not None:
        components[vote_for(corpus_option("spans_key"))]["spans_key"] = key
        # What `spacy train` prints, and chooses its best model by.
        scores = config.setdefault("training", {}).setdefault("score_weights", {})
        own = f"spans_{key}"
        scores |= {"ents_f": 0.0, f"{own}_f": 1.0, f"{own}_p": 0.0, f"{own}_r": 0.0}
    if plan.encoders:
        _add_encoders(config, vote_for(named("encoders")), plan)
    features = list(plan.features)
    if plan.vectors is not None and _can_take_vectors(config, str(plan.vectors)):
        _add_vectors(config, votes[0], str(plan.vectors))
    elif plan.vectors is not None:
        features.append({"name": "vector_clusters", "pipeline": str(plan.vectors)})
    if plan.unlabelled is not None and plan.teacher is None:
        reading = {"lang": config["nlp"]["lang"], "encoding": options.encoding}
        features.append({"name": "unlabelled", "path": str(plan.unlabelled), **reading})
    features += [{"name": "word_list", "path": str(path)} for path in plan.gazetteers]
    for settings in components.values():
        _extend(config, settings, "features", features)
        _extend(config, settings, "augment", ["lowercase"] * plan.lowercase)
    if plan.always or plan.never:
        _add_rules(config, plan)
    if not (plan.members or label_maps):
        return []
    vote = vote_for(named("members" if plan.members else "label_maps"))
    return _add_members(config, vote, map(str, plan.members), label_maps)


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


def _remove(config: Config, vote: str, names: Sequence[str]) -> None:
    for name in names:
        config["nlp"]["pipeline"].remove(name)
        del config["components"][name]
    settings = config["components"][vote]
    settings["members"] = [name for name in settings["members"] if name not in names]


def _add_before_vote(
    config: Config, vote: str, name: str, settings: Settings, *, votes: bool = False
) -> str:
    """Put a component before the vote, and return the name that was free for it."""
    resolved, components = config.interpolate(), config["components"]
    numbered = (f"{name}{number}" for number in range(2, len(components) + 3))
    name = next(each for each in (name, *numbered) if each not in components)
    components[name] = settings
    order = list(resolved["nlp"]["pipeline"])
    order.insert(order.index(vote), name)
    config["nlp"]["pipeline"] = order
    if votes:
        members = resolved["components"][vote].get("members", ())
        components[vote]["members"] = [*members, name]
    return name


def _add_rules(config: Config, plan: TrainPlan) -> None:
    """To the config's own, or else in a component that comes last."""
    resolved, components = config.interpolate(), config["components"]
    own = (name for name, each in components.items() if each.get("factory") == RULES)
    name = next(own, RULES)
    if name not in components:
        components[name] = {"factory": RULES}
        config["nlp"]["pipeline"] = [*resolved["nlp"]["pipeline"], name]
    elif components[name].get("factory") != RULES:
        raise EnsembleError(f"Give {name} the rules in the config that it comes from.")
    for role, given in {"always": plan.always, "never": plan.never}.items():
        earlier = resolved["components"].get(name, {}).get(role, ())
        components[name][role] = [*earlier, *as_sources(given)]


def _add_encoders(config: Config, vote: str, plan: TrainPlan) -> None:
    """Each encoder gets heads that differ in their layers, features and network."""
    layers = plan.encoder_layers
    if plan.tune:
        require_torch()  # before a long download
    for model in dict.fromkeys(map(str, plan.encoders)):
        if Path(model, "config.cfg").is_file() or model in get_installed_models():
            raise EnsembleError(
                f"{named('encoders')} takes a BERT-like model, and {model} is a spaCy "
                f"pipeline. Give it as {named('members')} for its entities, or as "
                f"{named('vectors')}."
            )
        encoder = {"factory": "ner_encoder", "model": model, "layers": layers}
        encoder["context"] = _CONTEXT
        name = _add_before_vote(config, vote, "encoder", encoder)
        for kind, head in _HEADS.items():
            inputs = [f"{name}:{share}%" for share in head["inputs"]]
            settings = head | {"inputs": inputs, "augment": ["tokenizer", "names"]}
            _add_before_vote(config, vote, f"{name}_{kind}", settings, votes=True)
        if plan.tune:
            tuned = {"factory": "tuned_ner", "encoder": name, "features": _SPELLING}
            tuned["augment"] = ["tokenizer", "names"]
            _add_before_vote(config, vote, f"{name}_tuned", tuned, votes=True)
        read = {f"{name}:{min(layer, layers)}" for layer in _RECASER_LAYERS}
        for each in config["components"].values():
            if each.get("factory") == "ner_recaser":
                each.setdefault("inputs", sorted(read))


def _can_take_vectors(config: Config, pipeline: str) -> bool:
    """Other learners, and floret's vectors, are left to clusters."""
    factories = {each.get("factory") for each in config["components"].values()}
    return (
        VOTE_FACTORY in factories
        and not factories.isdisjoint(_NETWORKS)
        and vocab_with_vectors(pipeline).vectors.mode != "floret"
    )


def _add_vectors(config: Config, vote: str, pipeline: str) -> None:
    """Every member that takes inputs gets the vectors, and so do two new heads."""
    name = _add_before_vote(
        config, vote, "vectors", {"factory": "ner_vectors", "pipeline": pipeline}
    )
    for each, settings in config.interpolate()["components"].items():
        if settings.get("factory") in ("recurrent_ner", "dense_ner", "span_ner"):
            usual = ["encoder"] * (settings["factory"] != "recurrent_ner")
            inputs = settings.get("inputs", usual)
            config["components"][each]["inputs"] = [*inputs, name]
    for kind, features in {"context": _EVERYTHING, "spelling": _SPELLING}.items():
        head: Settings = {"factory": "dense_ner", "inputs": [name]}
        head |= {"features": features, "width": 64}
        _add_before_vote(config, vote, f"{name}_{kind}", head, votes=True)


def _add_members(
    config: Config, vote: str, sources: Iterable[str], label_maps: MemberMaps
) -> list[str]:
    """Put them in the vote, which may drop any of them, and return their names.

    label_maps: for these or the config's own members, by name or by source.
    """
    names = {}
    for source in dict.fromkeys(sources):
        name, settings = _component(source)
        names[source] = _add_before_vote(config, vote, name, settings, votes=True)
    own, resolved = config["components"][vote], config.interpolate()["components"][vote]
    if names and resolved.get("prune") is not True:
        own["prune"] = [*(resolved.get("prune") or ()), *names.values()]
    maps = dict(resolved.get("label_maps", {}))
    for key, label_map in label_maps.items():
        name = names.get(key, key)
        if name not in resolved.get("members", ()):
            raise EnsembleError(
                f"{named('label_maps')} names {key!r}, but the members are: "
                f"{', '.join(resolved.get('members', ()))}."
            )
        component, rest = config["components"].get(name, {}), dict(label_map)
        if component.get("transformer"):
            # These name its tags, which it needs before it can find any span.
            tags = {tag: rest.pop(tag) for tag in label_map if tag_number(tag)}
            component["label_map"] = component.get("label_map", {}) | tags
        maps[name] = for_config(dict(maps.get(name, {})) | rest)
    if maps:
        own["label_maps"] = maps
    return list(names.values())


def language_of(sources: Iterable[str]) -> str | None:
    """That of the spaCy pipelines among them, if they agree."""
    languages = set()
    for source in sources:
        if "pipeline" in _component(source)[1]:
            folder = Path(source).expanduser()
            folder = folder if folder.is_dir() else get_package_path(source)
            with suppress(OSError, ValueError):  # loading it will say what is wrong
                languages.add(load_meta(folder / "meta.json")["lang"])
    return languages.pop() if len(languages) == 1 else None


def _component(source: str) -> tuple[str, Settings]:
    """A name for the member, and its settings."""
    path = Path(source).expanduser()
    outside = {"factory": "external_ner"}
    label, rules = split_source(source)
    is_pipeline = any((path / f).is_file() for f in ("config.cfg", "config.json"))
    if path.is_file() or ((label or source in READY) and not is_pipeline):
        name = _name(unpacked_path(Path(rules)).stem)
        return name, {"factory": "pattern_ner", "path": source}
    if path.is_dir():
        for file, setting in (
            ("config.cfg", "pipeline"),
            ("config.json", "transformer"),
        ):
            if (path / file).is_file():
                return _name(path.resolve().name), outside | {setting: source}
    if source in get_installed_models():
        return _name(source), outside | {"pipeline": source}
    if path.is_dir():
        inner = sorted(path.glob("*/config.cfg")) + sorted(path.glob("*/config.json"))
        raise InputError(
            "this folder holds no spaCy pipeline (config.cfg) and no Hugging Face "
            "model (config.json)." + (f" Try {inner[0].parent}." if inner else ""),
            source,
        )
    hub = _ON_THE_HUB.fullmatch(source)
    if hub and path.suffix.lower() not in _FILE_SUFFIXES and not path.parent.is_dir():
        revision = {"revision": hub["revision"]} if hub["revision"] else {}
        name = _name(hub["model"].split("/")[1])
        return name, outside | {"transformer": hub["model"], **revision}
    raise EnsembleError(
        f"{named('members')} {source!r} was not found. {_advice(source)}"
    )


def _name(text: str) -> str:
    """One that can head a config's section, and be a folder."""
    name = re.sub(r"[^\w-]+", "_", text).strip("_-") or "member"
    return f"{name}_member" if name.lower() in ("vocab", "tokenizer") else name


def _advice(source: str) -> str:
    if _SPACY_MODEL.fullmatch(source):
        return f"Install it with: python -m spacy download {source}"
    installed = ", ".join(sorted(get_installed_models())) or "there are none"
    return (
        f"Give an installed spaCy pipeline ({installed}), a Hugging Face model as "
        "OWNER/NAME, the folder of either, or a file of a ruler's patterns."
    )
