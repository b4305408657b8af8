"""Finished fits, kept so that a killed or changed run repeats only what it must."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.core.release import code_digest
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, StoredFormat, digest_of

_FORMAT = StoredFormat("cached fit", 1)


@dataclass(frozen=True, eq=False)
class Fit:
    """One member fitted once: a fold's predictions, or else the final model."""

    held_out: Spans | None
    model: bytes
    fitting_seconds: float
    tagging_seconds: float


class FitCache:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def get(self, key: str) -> Fit | None:
        """None for an entry that is missing or damaged: it is fitted again."""
        if self._folder is not None:
            path = _path(self._folder, key)
            with suppress(FileNotFoundError, InputError):
                return _FORMAT.load(path.read_bytes(), path, _restored)
        return None

    def put(self, key: str, fit: Fit) -> None:
        if self._folder is None:
            return
        state = {
            "held_out": None if fit.held_out is None else vars(fit.held_out),
            "model": np.frombuffer(fit.model, dtype=np.uint8),
            "seconds": [fit.fitting_seconds, fit.tagging_seconds],
        }
        write_whole(_path(self._folder, key), _FORMAT.dump(state))


def _path(folder: Path, key: str) -> Path:
    return folder / f"{digest_of([key, code_digest()])}.zip"


def _restored(state: State) -> Fit:
    spans = state["held_out"]
    if spans is not None:
        spans = Spans(tuple(spans["labels"]), spans["rows"], spans["scores"])
    return Fit(spans, state["model"].tobytes(), *state["seconds"])
