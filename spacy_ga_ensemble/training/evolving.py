"""Searching a saved pipeline's weights again, from its vote table.

No one step replaces the weights, the config and the meta, so one write decides: that of
the new weights. Before it, the config is made to suit both sets, with each member that
either needs, and no threshold over their own. So wherever a kill falls, the pipeline
finds either the earlier entities or the new ones.
"""

import configparser
import json
import shutil
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from spacy.util import load_config, load_meta
from thinc.api import Config

from spacy_ga_ensemble.core.errors import InputError, check_probability
from spacy_ga_ensemble.core.files import (
    PathArgument,
    is_hidden,
    recover,
    replacing,
    write_whole,
)
from spacy_ga_ensemble.core.outputs import check_writable
from spacy_ga_ensemble.core.parallel import workers
from spacy_ga_ensemble.pipeline.external import COPY, list_requirements
from spacy_ga_ensemble.pipeline.weighted_vote import idle_components
from spacy_ga_ensemble.pipeline.work_folder import pruned_in, work_of
from spacy_ga_ensemble.training.ensemble import Ensemble
from spacy_ga_ensemble.voting.search import SearchResult, learn_vote
from spacy_ga_ensemble.voting.settings import VOTE_FACTORY, SearchSettings
from spacy_ga_ensemble.voting.weights_file import (
    WEIGHTS_FILE,
    save_weights,
    saved_weights,
)


def evolve(
    pipeline: PathArgument,
    *,
    strategy: str | None = None,
    parameters: dict[str, Any] | None = None,
    rule: str | None = None,
    beta: float | None = None,
    min_votes: int | None = None,
    threshold: float | None = None,
    fallback: bool | None = None,
    prune: bool | None = None,
    seed: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    work_dir: PathArgument | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SearchResult:
    """Replace the pipeline's weights. No member is fitted, run or even loaded.

    A setting that is not given is the one that the pipeline was trained with.
    Returns the weights, with the held-out scores of the members and the strategies.
    """
    work_of(pipeline, work_dir)  # which refuses anything but a path
    folder = Path(pipeline)
    recover(folder)
    config, name = _config_and_vote(folder)
    filled = config.interpolate()
    components = {n: filled["components"][n] for n in filled["nlp"]["pipeline"]}
    own = components[name]
    configured = own.get("threshold")
    threshold = configured if threshold is None else threshold
    check_probability("threshold", threshold)
    file, earlier = folder / name / WEIGHTS_FILE, saved_weights(folder / name)
    saved = Ensemble(folder, work_dir, earlier)
    if earlier is None or saved.table is None:
        advice = "Train it with gold, and at least 2 folds, to get one."
        raise saved.missing_table(advice)
    for written in (file, folder / "config.cfg", folder / "meta.json"):
        check_writable(written)

    settings = {f.name: own[f.name] for f in fields(SearchSettings) if f.name in own}
    if strategy not in (None, settings.get("strategy")):
        settings["parameters"] = {}
    given = {
        "strategy": strategy,
        "parameters": settings.get("parameters", {}) | (parameters or {}),
        "rule": rule,
        "beta": beta,
        "min_votes": min_votes,
        "fallback": fallback,
        "prune": prune,
    }
    settings |= {key: value for key, value in given.items() if value is not None}
    seeds = (seed, own.get("seed"), filled["training"].get("seed"), 0)
    seed = next(seed for seed in seeds if seed is not None)
    with workers(jobs, scheduler):
        result = learn_vote(
            saved.table, SearchSettings(**settings), seed, progress, threshold=threshold
        )

    was_pruned = [n for n in saved.table.names if n not in earlier.electorate.names]
    off = set(config["nlp"]["disabled"])
    off_after = off - set(idle_components(components, name, was_pruned))
    off_after |= set(idle_components(components, name, result.pruned))
    waiting = pruned_in(saved.work, saved.table)
    rules = {n for n, each in components.items() if each["factory"] == "pattern_ner"}
    models = {n: folder / n / ("" if n in rules else COPY) for n in components}
    for member in sorted(off - off_after):
        _copy(waiting / member, models[member])
        sources = (components[member].get(key) for key in ("pipeline", "transformer"))
        is_copied = any(is_hidden(source) for source in sources if source)
        if (is_copied or member in rules) and not any(models[member].glob("*")):
            problem = f"the model of {member}, which is no longer pruned, is missing."
            raise InputError(f"{problem} Train again.", waiting / member)
    overriding = None if configured is None else threshold
    if overriding == configured:
        _rewrite(folder, config, name, off & off_after, configured)
    else:
        save_weights(earlier.with_threshold(configured), file)
        _rewrite(folder, config, name, off & off_after, None)
    save_weights(result.weights, file)
    _rewrite(folder, config, name, off_after, overriding)
    for member in off_after.intersection(result.pruned):
        if _copy(models[member], waiting / member):
            with replacing(folder / member) as emptied:  # in one step
                emptied.mkdir()
    return result


def _copy(model: Path, target: Path) -> bool:
    """Whole or not at all. Returns whether there is such a model."""
    exists = any(model.glob("*"))
    if exists and not any(target.glob("*")):
        with replacing(target) as new:
            shutil.copytree(model, new)
    return exists


def _config_and_vote(folder: Path) -> tuple[Config, str]:
    path = folder / "config.cfg"
    if not path.is_file():
        advice = " For a weights file, run `combine` again." * folder.is_file()
        raise InputError(
            f"this is not a pipeline's folder: it has no config.cfg.{advice}", folder
        )
    try:
        config = load_config(path)
        components = config.interpolate()["components"]
        votes = [
            n
            for n in config["nlp"]["pipeline"]
            if components[n]["factory"] == VOTE_FACTORY
        ]
    except (ValueError, LookupError, TypeError, configparser.Error) as error:
        raise InputError(f"cannot read this config. {error}", path) from error
    if len(votes) != 1:
        raise InputError(f"expected one {VOTE_FACTORY}, and found {len(votes)}.", path)
    return config, votes[0]


def _rewrite(
    folder: Path, config: Config, vote: str, off: set[str], threshold: float | None
) -> None:
    """Set the disabled components and the vote's threshold, where they differ."""
    names, own = config["nlp"]["pipeline"], config.interpolate()["components"][vote]
    is_other = threshold != own.get("threshold")
    if is_other:
        config["components"][vote]["threshold"] = threshold
    disabled = [name for name in names if name in off]
    if is_other or off != set(config["nlp"]["disabled"]):
        config["nlp"]["disabled"] = disabled
        write_whole(folder / "config.cfg", config.to_bytes(interpolate=False))
    # It only describes the config, so the next run mends one that a kill left behind.
    meta = load_meta(folder / "meta.json")
    if off != set(meta.get("disabled", ())):
        meta |= {"disabled": disabled, "pipeline": [n for n in names if n not in off]}
        list_requirements(meta, {})
        write_whole(folder / "meta.json", json.dumps(meta, indent=2).encode())
