"""Many members from one section of a config.

    [grid.me]
    factory = "maxent_ner"
    features = ["digits"]
    columns = ["words", "suffixes"]
    rows = [[[-2, 2], 3], [[-1, 1], null]]
    vary = {"prefixes": [3, 4]}

Each row with each combination of `vary` is a member: `me1`, `me2` and so on. They
replace the name `me` in the pipeline and in any component's `members`.
"""

import inspect
import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from spacy.language import Language
from thinc.api import Config

from spacy_ga_ensemble import factories  # noqa: F401  (registers them)
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.limits import MAX_MEMBERS
from spacy_ga_ensemble.features.recipe import TEMPLATES, TemplateSpec

Settings = dict[str, Any]


def expand_grid(config: Config) -> Config:
    """A copy with every grid written out as ordinary components."""
    if "grid" not in config:
        return config
    resolved = config.interpolate()
    config = config.copy()
    del config["grid"]
    components = config.setdefault("components", {})
    pipeline = resolved.get("nlp", {}).get("pipeline", [])
    names: dict[str, list[str]] = {}
    for grid, section in resolved["grid"].items():
        try:
            members = _members(section)
            if grid not in pipeline:
                raise EnsembleError(f"add {grid!r} to `pipeline` under [nlp].")
            names[grid] = [f"{grid}{i + 1}" for i in range(len(members))]
            if taken := [name for name in (grid, *names[grid]) if name in components]:
                raise EnsembleError(f"the name {taken[0]!r} is taken by a component.")
        except EnsembleError as error:
            raise EnsembleError(f"[grid.{grid}]: {error}") from error
        components.update(zip(names[grid], members, strict=True))

    def spelt_out(listed: Iterable[str]) -> list[str]:
        return [member for name in listed for member in names.get(name, [name])]

    config.setdefault("nlp", {})["pipeline"] = spelt_out(pipeline)
    for name, settings in resolved.get("components", {}).items():
        if isinstance(settings, dict) and isinstance(settings.get("members"), list):
            components[name]["members"] = spelt_out(settings["members"])
    return config


def _members(section: object) -> list[Settings]:
    factory = section.get("factory") if isinstance(section, dict) else None
    if not isinstance(section, dict) or not Language.has_factory(str(factory)):
        raise EnsembleError(
            'a grid needs a known factory, as in `factory = "crf_ner"`.'
        )
    defaults = Language.get_factory_meta(str(factory)).default_config or {}
    shared = dict(section)
    columns, rows = shared.pop("columns", []), shared.pop("rows", [[]])
    vary = shared.pop("vary", {})
    _check_table(columns, rows, vary)
    members = []
    for row, varied in product(rows, product(*vary.values())):
        member, features = dict(shared), []
        for name, cell in zip([*columns, *vary], [*row, *varied], strict=True):
            if name in defaults:
                member[name] = cell
            else:
                features += _feature(name, cell)
        if features:
            member["features"] = [*features, *member.get("features", ())]
        members.append(member)
    return members


def _check_table(columns: Any, rows: Any, vary: Any) -> None:
    if not isinstance(columns, list) or not all(isinstance(c, str) for c in columns):
        raise EnsembleError('`columns` is a list of names, such as ["words", "cost"].')
    if not isinstance(rows, list) or not rows:
        raise EnsembleError("`rows` is a list of at least one row.")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(columns):
            raise EnsembleError(
                f"row {number} needs a value for each of the {len(columns)} columns, "
                f"and is {row!r}."
            )
    lists = vary.values() if isinstance(vary, dict) else [None]
    if not all(isinstance(values, list) and values for values in lists):
        raise EnsembleError('`vary` gives names their values, as {"suffixes": [3, 4]}.')
    count = len(rows) * math.prod(map(len, vary.values()))
    if count > MAX_MEMBERS:
        raise EnsembleError(f"it has {count:,} members; the limit is {MAX_MEMBERS:,}.")


def _feature(name: str, cell: Any) -> list[TemplateSpec]:
    """A cell turns a template on or off, or gives its first setting, or all."""
    settings = inspect.signature(TEMPLATES.get(name)).parameters
    if cell is None or isinstance(cell, bool):
        return [name] if cell else []
    if isinstance(cell, Mapping):
        return [{"name": name, **cell}]
    if not settings:
        raise EnsembleError(f"{name} takes true or false, not {cell!r}.")
    return [{"name": name, next(iter(settings)): cell}]
