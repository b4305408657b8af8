"""Switching off the components of members that a vote has pruned."""

from collections.abc import Mapping, Sequence
from typing import Any

from spacy.language import Language


def disable_pruned(nlp: Language, vote: str, pruned: Sequence[str]) -> None:
    configs = {name: nlp.get_pipe_config(name) for name in nlp.component_names}
    for name in idle_components(configs, vote, pruned):
        nlp.disable_pipe(name)


def idle_components(
    configs: Mapping[str, Mapping[str, Any]], vote: str, pruned: Sequence[str]
) -> list[str]:
    """The components that do nothing but write a pruned member's span group.

    `configs` is in the pipeline's order.
    """
    shared = {
        member
        for name, config in configs.items()
        if name != vote
        for member in config.get("members", ())
    }
    idle: list[str] = []
    unloaded_later = False
    for place, (name, config) in enumerate(reversed(list(configs.items()))):
        is_ruler = config.get("factory") == "span_ruler"
        # While it loads, a disabled ruler sends its patterns through every enabled
        # component but the last, and those after it are not loaded yet.
        if (
            config.get("spans_key", name) in set(pruned) - shared
            and not (config.get("set_ents") or config.get("annotate_ents"))
            and not (is_ruler and unloaded_later)
        ):
            idle.insert(0, name)
        elif place and not is_ruler:
            unloaded_later = True
    return idle
