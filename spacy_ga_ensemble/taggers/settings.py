"""Each learner's settings, with their defaults and limits, which its factory has too.

They stand apart from the learners because every `spacy.blank()` in the environment
imports this module.
"""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from spacy_ga_ensemble.core.errors import check_count, check_range, check_switches

DEFAULT_LAYERS = 12  # of an encoder that `train` adds
MAX_BEAM = 256


def _within(lowest: float, highest: float = math.inf, *, default: float) -> Any:
    return field(default=default, metadata={"limits": (lowest, highest)})


@dataclass(frozen=True)
class _Checked:
    def __post_init__(self) -> None:
        from spacy_ga_ensemble.core.tags import TagSet

        for setting in fields(self):
            value = getattr(self, setting.name)
            if limits := setting.metadata.get("limits"):
                check = check_count if setting.type is int else check_range
                check(setting.name, value, *limits)
            elif setting.type is bool:
                check_switches(**{setting.name: value})
            elif setting.name == "scheme":
                TagSet((), value)


@dataclass(frozen=True)
class BoostedC45Settings(_Checked):
    rounds: int = _within(1, 10_000, default=30)
    min_leaf: int = _within(1, default=5)
    confidence: float = _within(0.001, 0.5, default=0.33)
    scheme: str = "bilou"


@dataclass(frozen=True)
class CrfSettings(_Checked):
    variance: float = _within(1e-6, 1e6, default=5.0)
    iterations: int = _within(1, default=50)
    min_count: int = _within(1, default=2)
    keep_easy: float = _within(0.01, 1, default=0.05)
    scheme: str = "iob2"


@dataclass(frozen=True)
class MaxEntSettings(_Checked):
    variance: float = _within(1e-6, 1e6, default=20.0)
    iterations: int = _within(1, default=15)
    min_count: int = _within(1, default=2)
    keep_easy: float = _within(0.01, 1, default=0.05)
    beam: int = _within(1, MAX_BEAM, default=5)
    scheme: str = "bilou"


@dataclass(frozen=True)
class PerceptronSettings(_Checked):
    epochs: int = _within(1, default=8)
    margin: float = _within(0, 1000, default=30.0)
    miss_margin: float = _within(0, 1000, default=60.0)
    dropout: float = _within(0, 0.9, default=0.2)
    scheme: str = "bilou"


@dataclass(frozen=True)
class SvmSettings(_Checked):
    cost: float = _within(1e-6, 1e6, default=0.07)
    degree: int = _within(1, 2, default=1)
    pairwise: bool = False
    min_count: int = _within(1, default=1)
    keep_easy: float = _within(0.01, 1, default=0.05)
    beam: int = _within(1, MAX_BEAM, default=5)
    scheme: str = "bilou"


@dataclass(frozen=True)
class NeuralCrfSettings(_Checked):
    epochs: int = _within(1, default=7)
    width: int = _within(1, 1024, default=32)
    margin: float = _within(0, 10, default=2.0)
    miss_margin: float = _within(0, 10, default=3.0)
    dropout: float = _within(0, 0.9, default=0.2)
    scheme: str = "bilou"

    @property
    def temperature(self) -> float:
        """Training with a margin spreads the scores, which would look too sure."""
        return 1 + self.margin / 2


@dataclass(frozen=True)
class HeadCrfSettings(NeuralCrfSettings):
    epochs: int = _within(1, default=6)
    width: int = _within(1, 1024, default=128)
    margin: float = _within(0, 10, default=3.0)
    dropout: float = _within(0, 0.9, default=0.3)
    inputs: tuple[str, ...] = ("encoder",)  # the dense arrays that it reads


@dataclass(frozen=True)
class RecurrentCrfSettings(HeadCrfSettings):
    epochs: int = _within(1, default=8)
    width: int = _within(1, 1024, default=48)
    miss_margin: float = _within(0, 10, default=4.0)
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class SpanClassifierSettings(_Checked):
    epochs: int = _within(1, default=6)
    width: int = _within(1, 1024, default=128)
    margin: float = _within(0, 10, default=1.0)
    miss_margin: float = _within(0, 10, default=1.0)
    dropout: float = _within(0, 0.9, default=0.3)
    inputs: tuple[str, ...] = ("encoder",)


@dataclass(frozen=True)
class TunedCrfSettings(NeuralCrfSettings):
    epochs: int = _within(1, default=3)
    width: int = _within(1, 1024, default=128)
    margin: float = _within(0, 10, default=3.0)
    dropout: float = _within(0, 0.9, default=0.3)
    encoder: str = "encoder"  # the component's name
    layers: int = _within(1, default=4)  # how many of its top ones to tune


@dataclass(frozen=True)
class LookupSettings:
    """It has none."""
