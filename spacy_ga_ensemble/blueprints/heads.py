"""The members that `--encoder` and `--vectors` add: heads on dense inputs."""

from collections.abc import Sequence
from pathlib import Path

from spacy.util import get_installed_models
from thinc.api import Config

from spacy_ga_ensemble.blueprints.editing import (
    Settings,
    add_before_vote,
    remove_members,
    vote_of,
)
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.factories.vote import FACTORY as VOTE
from spacy_ga_ensemble.knowledge.vectors import vocab_with_vectors

_NETWORKS = ("neural_ner", "recurrent_ner", "dense_ner")
_EVERYTHING = ["standard", "first_pass"]
# No memory of labels, so these heads lean on the encoder for names that are new.
_SPELLING = [
    {"name": "folded_words", "window": [0, 0]},
    {"name": "shapes", "window": [0, 0]},
    {"name": "folded_affixes", "prefixes": [2, 3, 4], "suffixes": [1, 2, 3, 4]},
    *("sentence_case", "document_case", "training_case", "capitalised_runs"),
    *("other_mentions", "document_opening"),
]


def add_encoders(
    config: Config, models: Sequence[str], layers: int, keeps_members: bool
) -> None:
    """Each encoder gets heads that differ in their layers, features and network."""
    vote = vote_of(config)
    if vote is None:
        raise EnsembleError(
            f"--encoder adds members to a vote, and this config has no {VOTE}. Add "
            "one, or write ner_encoder and dense_ner into the config."
        )
    if not keeps_members:
        remove_members(config, vote)
    for model in dict.fromkeys(models):
        if Path(model, "config.cfg").is_file() or model in get_installed_models():
            raise EnsembleError(
                f"--encoder takes a BERT-like model, and {model} is a spaCy pipeline. "
                "Give it as --member for its entities, or as --vectors."
            )
        encoder = {"factory": "ner_encoder", "model": model, "layers": layers}
        name = add_before_vote(config, vote, "encoder", encoder)

        def at(*sixths: int, name: str = name) -> list[str]:
            return sorted({f"{name}:{-(-layers * each // 6)}" for each in sixths})

        lstm = {"factory": "recurrent_ner", "epochs": 6, "miss_margin": 3.0}
        heads: dict[str, Settings] = {
            "head": {
                "factory": "dense_ner",
                "inputs": at(3, 6),
                "features": _EVERYTHING,
            },
            "lstm": lstm | {"inputs": at(0, 5), "features": _EVERYTHING},
            "plain_lstm": lstm
            | {"inputs": at(4, 6), "features": _SPELLING, "width": 64},
        }
        for kind, settings in heads.items():
            add_before_vote(config, vote, f"{name}_{kind}", settings, votes=True)


def can_take_vectors(config: Config, pipeline: str) -> bool:
    """Other learners, and floret's vectors, are left to clusters."""
    factories = {each.get("factory") for each in config["components"].values()}
    return (
        vote_of(config) is not None
        and not factories.isdisjoint(_NETWORKS)
        and vocab_with_vectors(pipeline).vectors.mode != "floret"
    )


def add_vectors(config: Config, pipeline: str) -> None:
    """Every member that takes inputs gets the vectors, and so do two new heads."""
    vote = vote_of(config)
    assert vote is not None
    name = add_before_vote(
        config, vote, "vectors", {"factory": "ner_vectors", "pipeline": pipeline}
    )
    for each, settings in config.interpolate()["components"].items():
        if settings.get("factory") in ("recurrent_ner", "dense_ner"):
            usual = ["encoder"] * (settings["factory"] == "dense_ner")
            config["components"][each]["inputs"] = [
                *settings.get("inputs", usual),
                name,
            ]
    for kind, features in {"context": _EVERYTHING, "spelling": _SPELLING}.items():
        head = {
            "factory": "dense_ner",
            "inputs": [name],
            "features": features,
            "width": 64,
        }
        add_before_vote(config, vote, f"{name}_{kind}", head, votes=True)
