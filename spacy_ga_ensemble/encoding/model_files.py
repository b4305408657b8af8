"""A model's files, in a folder or on the Hugging Face hub."""

import json
from pathlib import Path
from typing import Any

from spacy_ga_ensemble.core.errors import EnsembleError, InputError
from spacy_ga_ensemble.encoding.hub import HubModel

CONFIG = "config.json"


class ModelFiles:
    """Each is downloaded when it is asked for, so a wrong model fails early."""

    def __init__(self, name_or_path: str, revision: str | None) -> None:
        self.name = name_or_path
        self.revision = None
        self._place: Path | HubModel = Path(name_or_path)
        if not (name_or_path and self._place.is_dir()):
            self._place = HubModel(name_or_path, revision, CONFIG)
            self.revision = self._place.commit
        elif revision is not None:
            raise EnsembleError(
                f"The encoder {self.name} is a folder, so it has no revisions."
            )
        config = self.find(CONFIG)
        if config is None:
            raise self.unsuitable(f"it has no {CONFIG}")
        self.config = read_object(config)

    def find(self, name: str) -> Path | None:
        if isinstance(self._place, HubModel):
            return self._place.find(name)
        path = self._place / name
        return path if path.is_file() else None

    def unsuitable(self, reason: str) -> EnsembleError:
        return EnsembleError(f"{self.name} cannot be used as an encoder: {reason}.")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, ValueError) as error:
        raise InputError(f"this file cannot be read ({error}).", path) from error


def read_object(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        value = json.loads(text)
    except ValueError as error:
        raise InputError(f"this is not valid JSON ({error}).", path) from error
    if not isinstance(value, dict):
        raise InputError("this is not a JSON object.", path)
    return value
