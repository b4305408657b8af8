"""A model's files, in a folder or on the Hugging Face hub."""

import json
import re
from pathlib import Path
from typing import Any

from spacy_ga_ensemble.core.errors import EnsembleError, InputError
from spacy_ga_ensemble.encoding.extra import library

CONFIG = "config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


class ModelFiles:
    """Each is downloaded when it is asked for, so a wrong model fails early."""

    def __init__(self, name_or_path: str, revision: str | None) -> None:
        self.name = name_or_path
        self.revision = revision
        folder = Path(name_or_path).expanduser()
        self._folder = folder if name_or_path and folder.is_dir() else None
        if self._folder is None:
            if folder.exists() or not _HUB_NAME.fullmatch(name_or_path):
                raise self._unknown()
        elif revision is not None:
            raise EnsembleError(
                f"The encoder {self.name} is a folder, so it has no revisions."
            )
        config = self.find(CONFIG)
        if config is None:
            raise self.unsuitable(f"it has no {CONFIG}")
        if self._folder is None:
            # The hub's cache names this folder by the commit. All files come from it.
            self.revision = config.parent.name
        self.config = read_object(config)

    def find(self, name: str) -> Path | None:
        if self._folder is None:
            return self._download(name)
        path = self._folder / name
        return path if path.is_file() else None

    def unsuitable(self, reason: str) -> EnsembleError:
        return EnsembleError(f"{self.name} cannot be used as an encoder: {reason}.")

    def _unknown(self) -> EnsembleError:
        return EnsembleError(
            f"The encoder {self.name!r} is neither a folder nor a model that you can "
            "read on the Hugging Face hub, such as FacebookAI/roberta-base. For a "
            "private or gated model, set HF_TOKEN."
        )

    def _download(self, name: str) -> Path | None:
        hub, errors = library("huggingface_hub"), library("huggingface_hub.errors")
        try:
            return Path(hub.hf_hub_download(self.name, name, revision=self.revision))
        except errors.RevisionNotFoundError as error:
            raise EnsembleError(
                f"The encoder {self.name} has no revision {self.revision!r}."
            ) from error
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise self._unknown() from error
        except Exception as error:  # the hub's HTTP library differs between versions
            offline = isinstance(error, errors.LocalEntryNotFoundError)
            if isinstance(error, errors.EntryNotFoundError) and not offline:
                return None
            raise EnsembleError(
                f"Could not download {name} of the encoder {self.name} from the "
                "Hugging Face hub. Check the name and the network, or give a folder "
                f"that holds the model. ({error.__cause__ or error})"
            ) from error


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
