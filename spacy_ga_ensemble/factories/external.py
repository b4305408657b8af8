"""The factories of members that are only run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.pipeline import Pipe

from spacy_ga_ensemble.core.errors import EnsembleError


@Language.factory(
    "external_ner",
    default_config={
        "pipeline": None,
        "transformer": None,
        "revision": None,
        "function": None,
        "label_map": {},
        "labels": None,
        "by_sentence": None,
        "alignment_mode": "expand",
    },
    assigns=["doc.spans"],
)
def make_external_ner(
    nlp: Language,
    name: str,
    pipeline: str | None,
    transformer: str | None,
    revision: str | None,
    function: Callable[..., Any] | None,
    label_map: dict[str, str],
    labels: list[str] | None,
    by_sentence: bool | None,
    alignment_mode: str,
) -> Pipe:
    from spacy_ga_ensemble.components.external.component import ExternalMember
    from spacy_ga_ensemble.components.external.function import FunctionSystem
    from spacy_ga_ensemble.components.external.loading import OutsideModel, load_system
    from spacy_ga_ensemble.components.external.system import System

    if revision and not transformer:
        raise EnsembleError(f"{name}: `revision` is for a `transformer` only.")
    system: System
    if pipeline and not (transformer or function):
        model = OutsideModel("pipeline", pipeline, None, label_map)
        system = load_system(nlp, name, model)
    elif transformer and not (pipeline or function):
        model = OutsideModel("transformer", transformer, revision, label_map)
        system = load_system(nlp, name, model)
    elif function and not (pipeline or transformer):
        system = FunctionSystem(name, function)
    else:
        raise EnsembleError(
            f"{name}: set exactly one of `pipeline`, `transformer` and `function`, "
            'such as pipeline = "en_core_web_sm".'
        )
    return ExternalMember(
        nlp,
        name,
        system,
        label_map=label_map,
        labels=labels,
        by_sentence=by_sentence,
        alignment_mode=alignment_mode,
    )


@Language.factory("pattern_ner", assigns=["doc.spans"])
def make_pattern_ner(nlp: Language, name: str, path: str) -> Pipe:
    from spacy_ga_ensemble.components.external.patterns import PatternMember

    return PatternMember(nlp, name, Path(path).expanduser())
