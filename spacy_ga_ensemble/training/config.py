"""From a plan to its config, and from that to an untrained pipeline.

A preset is an ordinary spaCy config. Any config may hold grids, each of which stands
for many members.
"""

import configparser
import inspect
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import (
    get_sourced_components,
    load_config_from_str,
    load_model_from_config,
)
from thinc.api import Config

from spacy_ga_ensemble.core.errors import (
    MAX_MEMBERS,
    EnsembleError,
    InputError,
    check_choice,
)
from spacy_ga_ensemble.core.registry import TEMPLATES, look_up
from spacy_ga_ensemble.corpus.label_maps import member_maps
from spacy_ga_ensemble.corpus.token_rules import OWN_TOKENIZER, split_unspaced
from spacy_ga_ensemble.corpus.tokenizing import RULE_BASED, SPLITS_MARKS, blank_pipeline
from spacy_ga_ensemble.features.source import TemplateSpec
from spacy_ga_ensemble.pipeline.batch_pipe import place_in
from spacy_ga_ensemble.training.additions import Settings, apply_plan, language_of
from spacy_ga_ensemble.training.plan import TrainPlan

DEFAULT_PRESET = "efficiency"

# A wheel has the presets inside the package, and a checkout has them beside it.
# `python -m` in a checkout imports the checkout even when a wheel is installed.
_PRESETS = Path(__file__).parents[1] / "configs"
if not _PRESETS.is_dir():
    _PRESETS = Path(__file__).parents[2] / "configs"
_PATH_SETTINGS = ("source", "path", "model", "pipeline", "vectors")


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.cfg"))


def preset_path(name: str) -> Path:
    check_choice("preset", name, preset_names())
    return _PRESETS / f"{name}.cfg"


def config_path(plan: TrainPlan) -> Path:
    if plan.config is not None:
        return Path(plan.config)
    return preset_path(plan.preset or DEFAULT_PRESET)


@contextmanager
def errors_in(path: Path) -> Iterator[None]:
    """Name the config file in whatever goes wrong with its contents."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, OSError, configparser.Error) as error:
        if isinstance(error, EnsembleError) and path.parent == _PRESETS:
            raise  # an option is at fault
        line = getattr(error, "lineno", None)
        raise InputError(str(error).strip(), path, line) from error


class Built(NamedTuple):
    nlp: Language  # untrained
    sourced: list[str]  # the names of its sourced components
    added: list[str]  # and of the members that the plan added


def build_pipeline(plan: TrainPlan) -> Built:
    """The pipeline of the plan's config, which from now on holds all its settings."""
    config, language, added = _config_of(plan)
    with errors_in(config_path(plan)):
        # Written out, so that the saved config says which tokenizer it is.
        marking = language.config["nlp"]["tokenizer"]
        usual = RULE_BASED if marking == SPLITS_MARKS else marking
        named = config["nlp"].setdefault("tokenizer", usual)
        if named.get("@tokenizers") == OWN_TOKENIZER:
            config["nlp"]["tokenizer"] = marking if named.get("split_marks") else usual
        sourced = list(get_sourced_components(config))
        nlp = load_model_from_config(config, auto_fill=True)
    place_in(nlp)
    if config["nlp"]["tokenizer"] in (usual, marking):
        split_unspaced(nlp.tokenizer, nlp.lang)
    return Built(nlp, sourced, added)


def config_text(plan: TrainPlan) -> str:
    """The config's file as it is, comments and all, unless the plan changes it."""
    config, _, added = _config_of(plan)
    if config == _loaded(path := config_path(plan)):
        return path.read_text("utf-8-sig")
    note = "# Train with --map-labels to work out the members' label maps.\n\n"
    return note * bool(added) + config.to_str(interpolate=False) + "\n"


def _config_of(plan: TrainPlan) -> tuple[Config, Language, list[str]]:
    """With a blank pipeline of its language, and the names of the added members."""
    path = config_path(plan)
    # These come first, or the config would be named in their errors.
    label_maps = member_maps(plan.label_maps)
    implied = _lang_of(plan.corpus) or language_of(map(str, plan.members))
    with errors_in(path):
        config = _loaded(path)
        if "nlp" not in config or "components" not in config:
            raise EnsembleError("a config needs the sections [nlp] and [components].")
        for name, settings in config["components"].items():
            if not isinstance(settings, dict):
                raise EnsembleError(f"{name} must be a section, [components.{name}].")
        config = expand_grid(config)
        own = config["nlp"].get("lang")
        given = plan.lang or plan.corpus_options.lang
        language = blank_pipeline(given or (implied if own in (None, "xx") else own))
        config["nlp"]["lang"] = language.lang
        if plan.seed is not None:
            config.setdefault("system", {})["seed"] = plan.seed
            config.setdefault("training", {})["seed"] = plan.seed
        is_default = path == preset_path(DEFAULT_PRESET)
        added = apply_plan(config, plan, label_maps, is_default=is_default)
    return config, language, added


def _loaded(path: Path) -> Config:
    return load_config_from_str(path.read_text("utf-8-sig"), interpolate=False)


def _lang_of(corpus: object) -> str | None:
    first = corpus[0] if isinstance(corpus, Sequence) and corpus else None
    return first.lang_ or None if isinstance(first, Doc) else None


def inputs_of(plan: TrainPlan) -> list[object]:
    """All that the plan and its config name, which no output may replace."""
    with errors_in(path := config_path(plan)):
        config = _loaded(path)
    with suppress(ValueError, configparser.Error):  # building it says what is wrong
        config = config.interpolate()
    return [path, *_named_files([config, *plan.features]), *plan.inputs]


def _named_files(settings: object) -> Iterator[str]:
    """The paths in a part of a config, or in feature templates."""
    if isinstance(settings, Mapping):
        for key, value in settings.items():
            if key in _PATH_SETTINGS and isinstance(value, str):
                yield value
            elif key in ("always", "never") and isinstance(value, list):
                yield from value
            yield from _named_files(value)
    elif isinstance(settings, list | tuple):
        for value in settings:
            yield from _named_files(value)


def expand_grid(config: Config) -> Config:
    """A copy with every grid written out as ordinary components.

        [grid.me]
        factory = "maxent_ner"
        features = ["digits"]
        columns = ["words", "suffixes"]
        rows = [[[-2, 2], 3], [[-1, 1], null]]
        vary = {"prefixes": [3, 4]}

    Each row with each combination of `vary` is a member: `me1`, `me2` and so on. They
    replace the name `me` in the pipeline and in any component's `members`.
    """
    if "grid" not in config:
        return config
    Language()  # spaCy loads the factories of plugins when it makes its first pipeline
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
    settings = inspect.signature(look_up(TEMPLATES, name)).parameters
    if cell is None or isinstance(cell, bool):
        return [name] if cell else []
    if isinstance(cell, Mapping):
        return [{"name": name, **cell}]
    if not settings:
        raise EnsembleError(f"{name} takes true or false, not {cell!r}.")
    return [{"name": name, next(iter(settings)): cell}]
