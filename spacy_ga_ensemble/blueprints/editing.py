"""Adding components to a config."""

from typing import Any

from thinc.api import Config

from spacy_ga_ensemble.factories.vote import FACTORY as VOTE

Settings = dict[str, Any]


def vote_of(config: Config) -> str | None:
    components = config["components"].items()
    return next(
        (name for name, each in components if each.get("factory") == VOTE), None
    )


def remove_members(config: Config, vote: str) -> None:
    """Those of the default preset, whose settings hold no variables."""
    for name in config["components"][vote]["members"]:
        config["nlp"]["pipeline"].remove(name)
        del config["components"][name]
    config["components"][vote]["members"] = []


def add_before_vote(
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
