"""Weights as JSON that people can read and edit.

Version 1 lacks cues and overlaps. Version 2 lacks `keeps_scores`, and the calibration's
`floor` and its coefficient for `scores`. Version 3 lacks `trusted`.
"""

import json
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles
from spacy_ga_ensemble.core.errors import MAX_LABELS, InputError, is_number
from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.core.spans import KINDS, OUTSIDE, Overlap
from spacy_ga_ensemble.core.storage import State, StoredFormat, require
from spacy_ga_ensemble.voting.calibration import PRIOR, Calibration
from spacy_ga_ensemble.voting.electorate import (
    CUES,
    NAMES,
    NESTING,
    SCORE_WEIGHT,
    SIDES,
    Electorate,
    Tally,
    Voter,
    WeightedTally,
)
from spacy_ga_ensemble.voting.settings import RULES
from spacy_ga_ensemble.voting.stackers import STANCES, SpanStacker, TokenStacker
from spacy_ga_ensemble.voting.table import check_members
from spacy_ga_ensemble.voting.weights import Weights

WEIGHTS_FILE = "weights.json"
UNTRAINED = b"null\n"  # what a vote without weights saves
_FORMAT = StoredFormat("vote weights", 4)
_START = re.compile(rb'\s*\{\s*"format":\s*"vote weights"')
_MAX_WEIGHT = 1e6
# JSON strings hold no raw line break, so this matches only whole lists of numbers.
_NUMBER_LIST = re.compile(r"\[\n[-+.,\de\s]+\]")


def save_weights(weights: Weights, path: Path) -> None:
    write_whole(path, dump_weights(weights))


def load_weights(path: Path) -> Weights:
    return parse_weights(path.read_bytes(), path)


def is_weights_file(path: Path) -> bool:
    """By its start, since a large corpus may be asked about."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _START.match(file.read(100)) is not None


def saved_weights(folder: Path) -> Weights | None:
    """The weights in a saved vote's folder, or None for an untrained vote."""
    file = folder / WEIGHTS_FILE
    if not file.is_file():
        raise InputError("this vote's weights file is missing.", file)
    data = file.read_bytes()
    return None if data.strip() == UNTRAINED.strip() else parse_weights(data, file)


def dump_weights(weights: Weights) -> bytes:
    electorate, tally = weights.electorate, weights.tally
    members = {
        member.name: {
            **_member_weights(tally, i),
            "labels": sorted(member.labels),
            "label_map": dict(sorted(member.label_map.items())),
        }
        for i, member in enumerate(electorate.members)
    }
    for name, fingerprint in weights.models.items():
        members[name]["model"] = fingerprint
    for name, labels in weights.trusted.items():
        members[name]["trusted"] = labels
    cues = tally.cues if isinstance(tally, WeightedTally) else None
    state = _FORMAT.header() | {
        "rule": electorate.rule,
        "threshold": weights.threshold,
        "min_votes": electorate.min_votes,
        "labels": electorate.labels,
        "majority_labels": weights.majority_labels,
        "keeps_scores": weights.keeps_scores,
        "members": members,
        "cues": cues if cues is None else _by_name(CUES, cues[: len(CUES)]),
        "overlaps": _overlaps_state(electorate),
        "stacker": _stacker_state(tally),
        "calibration": _calibration_state(weights),
        "table": weights.table,
        "search": weights.search,
    }
    if cues is not None and electorate.overlaps:
        rows = cues[NESTING].reshape(-1, len(SIDES)).tolist()
        for own, row in zip(members.values(), rows, strict=True):
            own |= zip(SIDES, row, strict=True)
    text = json.dumps(state, indent=2, ensure_ascii=False)
    text = _NUMBER_LIST.sub(lambda found: json.dumps(json.loads(found[0])), text)
    return f"{text}\n".encode(errors="backslashreplace")


def _member_weights(tally: Tally, member: int) -> State:
    if not isinstance(tally, WeightedTally):
        return {}
    electorate, genes = tally.electorate, tally.genes[member].tolist()
    classes, knows = (*electorate.classes, OUTSIDE), (*electorate.knows[member], True)
    return {
        "weights": {c: w for c, w, k in zip(classes, genes, knows, strict=False) if k},
        "score_weight": genes[SCORE_WEIGHT],
    }


def _overlaps_state(electorate: Electorate) -> State:
    state: State = {}
    for kind, outer, other in sorted(electorate.overlaps):
        state.setdefault(kind, {}).setdefault(outer, []).append(other)
    return state


def _by_name(names: Iterable[str], values: Doubles) -> State:
    return dict(zip(names, values.tolist(), strict=True))


def _stacker_state(tally: Tally) -> State | None:
    if not isinstance(tally, SpanStacker | TokenStacker):
        return None
    names, classes = tally.electorate.names, tally.electorate.classes
    state: State = {"kind": "svm", "biases": _by_name(classes, tally.biases)}
    if isinstance(tally, SpanStacker):
        state |= {"kind": "logistic", "context": _by_name(CUES[NAMES], tally.context)}
    else:
        classes += (OUTSIDE,)
    tables = (_by_name(classes, rows) for rows in tally.coefficients)
    return state | {"coefficients": dict(zip(names, tables, strict=True))}


def _calibration_state(weights: Weights) -> State | None:
    if (calibration := weights.calibration) is None:
        return None
    return {
        "coefficients": _by_name(PRIOR, calibration.coefficients),
        "label_biases": _by_name(weights.electorate.labels, calibration.label_biases),
        "floor": calibration.floor,
    }


def parse_weights(data: bytes, source: str | PathLike[str]) -> Weights:
    """The weights in a file of any version. A fault is reported against `source`."""
    with _FORMAT.reading(source):
        try:
            state = json.loads(data)
        except json.JSONDecodeError as error:
            problem = f"this vote weights file is not valid JSON ({error.msg})."
            raise InputError(problem, source, error.lineno) from error
        _FORMAT.check_header(state if isinstance(state, dict) else {}, source)
        electorate = _electorate(state)
        majority_labels = _names(state.get("majority_labels", []), "majority_labels")
        twice = {*majority_labels} & {*electorate.labels}
        require(not twice, "a label is listed twice")
        threshold = state.get("threshold")
        least = 0 if threshold is None else _number(threshold, "threshold")
        require(0 <= least <= 1, "threshold is not 0 to 1")
        keeps_scores = state.get("keeps_scores", False)
        require(type(keeps_scores) is bool, "keeps_scores is not true or false")
        return Weights(
            _tally(state, electorate),
            _calibration(state.get("calibration"), electorate),
            threshold,
            majority_labels,
            state.get("table"),
            dict(state.get("search", {})),
            _models(state["members"]),
            keeps_scores,
            _trusted(state["members"]),
        )


def _models(members: State) -> dict[str, str]:
    models = {name: own["model"] for name, own in members.items() if own.get("model")}
    require(all(type(each) is str for each in models.values()), "a model is not text")
    return models


def _trusted(members: State) -> dict[str, tuple[str, ...]]:
    trusted = {
        k: _names(own.get("trusted", []), "trusted") for k, own in members.items()
    }
    known = all({*own} <= {*members[name]["labels"]} for name, own in trusted.items())
    require(known, "a member is trusted on a label that it lacks")
    return {name: labels for name, labels in trusted.items() if labels}


def _overlaps(state: State) -> frozenset[Overlap]:
    overlaps = set()
    for kind, pairs in (state.get("overlaps") or {}).items():
        require(kind in KINDS, f"an overlap is one of: {', '.join(KINDS)}")
        require(state["rule"] == "span", "the token rule has no overlaps")
        for outer, others in pairs.items():
            named = isinstance(others, list) and all(isinstance(v, str) for v in others)
            require(named, f"the overlaps of {outer} must be a list of labels")
            overlaps |= {(kind, outer, other) for other in others}
    return frozenset(overlaps)


def _names(values: Any, what: str) -> tuple[str, ...]:
    named = isinstance(values, list) and all(isinstance(v, str) and v for v in values)
    require(named, f"{what} must be a list of names")
    require(len(values) <= MAX_LABELS, f"{what} has over {MAX_LABELS:,} names")
    return tuple(sorted(set(values)))


def _number(value: Any, what: str) -> float:
    require(is_number(value), f"{what} is {value!r}, not a number")
    require(abs(value) <= _MAX_WEIGHT, f"{what} is beyond {_MAX_WEIGHT:,.0f}")
    return float(value)


def _numbers(values: State, names: Iterable[str], what: str) -> Doubles:
    return np.array([_number(values[name], f"{what} for {name}") for name in names])


def _electorate(state: State) -> Electorate:
    require(state["rule"] in RULES, 'rule must be "span" or "token"')
    count = len(state["members"])
    check_members(state["members"])
    min_votes = state.get("min_votes")
    valid = min_votes is None or (type(min_votes) is int and 1 <= min_votes <= count)
    require(valid, f"min_votes must be from 1 to {count}")
    members = []
    for name, member in state["members"].items():
        label_map = member.get("label_map", {})
        _names(list(label_map.values()), f"the label map of {name}")
        labels = _names(member["labels"], f"the labels of {name}")
        members.append(Voter(name, frozenset(labels), label_map))
    labels = _names(state["labels"], "labels")
    return Electorate(
        state["rule"], labels, tuple(members), min_votes, _overlaps(state)
    )


def _tally(state: State, electorate: Electorate) -> Tally:
    if state.get("stacker") is not None:
        return _stacker(state["stacker"], electorate)
    genes = []
    for name, knows in zip(electorate.names, electorate.knows, strict=True):
        member = state["members"][name]
        classes = (*electorate.classes, OUTSIDE)
        known = {c for c, k in zip(classes, (*knows, True), strict=True) if k}
        for problem, labels in (
            ("has no weight for", known - set(member["weights"])),
            ("has a weight for a label it lacks:", set(member["weights"]) - known),
        ):
            require(not labels, f"{name} {problem} {', '.join(sorted(labels))}")
        weights = dict.fromkeys(classes, 0) | member["weights"]
        trust = _number(member.get("score_weight", 0), f"score_weight of {name}")
        row = np.append(_numbers(weights, classes, f"the weight of {name}"), trust)
        require(row.min() >= 0, f"{name} has a negative weight")
        genes.append(row)
    return WeightedTally(electorate, np.array(genes), _cues(state, electorate))


def _cues(state: State, electorate: Electorate) -> Doubles | None:
    if not (given := state.get("cues")):
        return None
    require(electorate.rule == "span", "the token rule has no cues")
    for name in given:
        require(name in CUES, f"there is no cue {name!r}")
    cues = [_numbers(dict.fromkeys(CUES, 0) | given, CUES, "the weight")]
    for name in electorate.names if electorate.overlaps else ():
        own = dict.fromkeys(SIDES, 0) | state["members"][name]
        cues.append(_numbers(own, SIDES, f"the weight of {name}"))
    return np.concatenate(cues)


def _stacker(state: State, electorate: Electorate) -> Tally:
    classes, kind = electorate.classes, (state["kind"], electorate.rule)
    biases = _numbers(state["biases"], classes, "the bias")

    def coefficients(rows: tuple[str, ...], width: int) -> Doubles:
        values = [
            [[_number(v, "a coefficient") for v in member[row]] for row in rows]
            for member in map(state["coefficients"].__getitem__, electorate.names)
        ]
        return np.array(values).reshape(len(electorate.names), len(rows), width)

    if kind == ("svm", "token"):
        table = coefficients((*classes, OUTSIDE), len(classes))
        return TokenStacker(electorate, table, biases)
    require(kind == ("logistic", "span"), "the stacker does not fit the rule")
    context = _numbers(state["context"], CUES[NAMES], "the coefficient")
    return SpanStacker(electorate, coefficients(classes, len(STANCES)), biases, context)


def _calibration(state: State | None, electorate: Electorate) -> Calibration | None:
    if state is None:
        return None
    floor = _number(state.get("floor", 0), "floor")
    require(0 <= floor <= 1, "floor is not 0 to 1")
    return Calibration(
        _numbers({"scores": 0} | state["coefficients"], PRIOR, "the calibration"),
        _numbers(state["label_biases"], electorate.labels, "the calibration"),
        floor,
    )
