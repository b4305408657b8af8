"""A pretrained model's files and weights, in a folder or on the Hugging Face hub."""

import glob
import importlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats
from spacy_ga_ensemble.core.errors import EnsembleError, InputError

Affine = tuple[Floats, Floats]  # a weight and a bias

CONFIG = "config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")

WORDS = "embeddings.word_embeddings.weight"
_ROWS_AT_ONCE = 8192
_WHOLE = "model.safetensors"
_RENAMED = {
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    # DistilBERT
    r"^transformer\.": "encoder.",
    r"\.q_lin\.": ".self.query.",
    r"\.k_lin\.": ".self.key.",
    r"\.v_lin\.": ".self.value.",
    r"\.out_lin\.": ".output.dense.",
    r"\.sa_layer_norm\.": ".attention.output.LayerNorm.",
    r"\.ffn\.lin1\.": ".intermediate.dense.",
    r"\.ffn\.lin2\.": ".output.dense.",
    r"\.output_layer_norm\.": ".output.LayerNorm.",
}


def library(name: str) -> ModuleType:
    """One of the `encoder` extra, which is imported only when it is needed."""
    if name == "onnxruntime":
        # Unless this is set at its import, it reports its use over the network.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise EnsembleError(
            f'An encoder needs {name}: pip install "spacy_ga_ensemble[encoder]"'
        ) from error


class ModelFiles:
    """Each is downloaded when it is asked for, so a wrong model fails early."""

    def __init__(self, name_or_path: str, revision: str | None) -> None:
        self.name = name_or_path
        self.revision = self._asked = revision
        self._folder = Path(name_or_path)
        self._is_on_hub = not (name_or_path and self._folder.is_dir())
        if self._is_on_hub:
            if not _HUB_NAME.fullmatch(name_or_path) or self._folder.exists():
                raise self._unknown()
            self._folder = self._download(CONFIG)
            self.revision = self._folder.name  # as the cache names a commit's folder
        elif revision is not None:
            raise EnsembleError(
                f"The encoder {self.name} is a folder, so it has no revisions."
            )
        config = self.find(CONFIG)
        if config is None:
            raise self.unsuitable(f"it has no {CONFIG}")
        self.config = read_object(config)

    def find(self, name: str) -> Path | None:
        path = self._folder / name
        if self._is_on_hub and not path.is_file():
            self._download(name)
        return path if path.is_file() else None

    def _download(self, file: str) -> Path:
        """The commit's folder. Where the hub gives no answer, earlier ones serve."""
        hub, errors = library("huggingface_hub"), library("huggingface_hub.errors")
        # The config comes along, or the hub would warn of a file that the model lacks.
        wanted = [CONFIG, glob.escape(file)]
        try:
            # Asked by its commit, the hub's client retries at length when offline.
            return Path(
                hub.snapshot_download(
                    self.name, revision=self._asked, allow_patterns=wanted
                )
            )
        except errors.RevisionNotFoundError as error:
            raise EnsembleError(
                f"The encoder {self.name} has no revision {self._asked!r}."
            ) from error
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise self._unknown() from error
        except Exception as error:  # the hub's HTTP library differs between versions
            raise EnsembleError(
                f"Could not download {file} of the encoder {self.name} from the "
                "Hugging Face hub. Check the name and the network, or give a folder "
                f"that holds the model. ({' '.join(str(error).split())})"
            ) from error

    def _unknown(self) -> EnsembleError:
        return EnsembleError(
            f"The encoder {self.name!r} is neither a folder nor a model that you can "
            "read on the Hugging Face hub, such as FacebookAI/roberta-base. For a "
            "private or gated model, set HF_TOKEN."
        )

    def unsuitable(self, reason: str) -> EnsembleError:
        return EnsembleError(f"{self.name} cannot be used as an encoder: {reason}.")


def read_object(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, UnicodeError) as error:
        raise InputError(f"this file cannot be read ({error}).", path) from error
    except ValueError as error:
        raise InputError(f"this is not valid JSON ({error}).", path) from error
    if not isinstance(value, dict):
        raise InputError("this is not a JSON object.", path)
    return value


class Checkpoint:
    """A model's weights, read from safetensors files and named as in BERT.

    A file is mapped anew for each read, since its pages stay in memory until it closes.
    """

    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        found: dict[str, Path] = {}
        for path in _paths(files):
            found |= dict.fromkeys(_opened(path).keys(), path)
        # A model with a task head has "bert." or the like before the names.
        prefixes = [name.removesuffix(WORDS) for name in found if name.endswith(WORDS)]
        prefix = min(sorted(prefixes), key=len, default="")
        self._places = {
            _renamed(name.removeprefix(prefix)): (path, name)
            for name, path in found.items()
            if name.startswith(prefix)
        }

    def read(self, name: str, *shape: int | None) -> Floats:
        """`None` in the shape stands for any length."""
        return np.concatenate(list(self.blocks(name, *shape)))

    def blocks(self, name: str, *shape: int | None) -> Iterator[Floats]:
        """Its rows, some at a time. XLM-R's embeddings take 770 MB as a whole."""
        if name not in self._places:
            raise self._files.unsuitable(f"its weights lack {name}")
        path, stored_name = self._places[name]
        stored = _opened(path).get_slice(stored_name)
        found = tuple(stored.get_shape())
        if len(found) != len(shape) or any(
            not size or wanted not in (None, size)
            for wanted, size in zip(shape, found, strict=True)
        ):
            raise self._files.unsuitable(
                f"{stored_name} has the shape {found}, which does not fit its {CONFIG}"
            )
        if stored.get_dtype() not in ("F64", "F32", "F16", "BF16"):
            raise self._files.unsuitable(
                f"{stored_name} is already quantized, to {stored.get_dtype()}"
            )
        for start in range(0, found[0], _ROWS_AT_ONCE):
            rows = slice(start, min(start + _ROWS_AT_ONCE, found[0]))
            weights = _opened(path).get_slice(stored_name)[rows].astype(np.float32)
            if not np.isfinite([weights.min(), weights.max()]).all():
                raise InputError(f"{stored_name} is not finite.", path)
            yield weights

    def affine(self, name: str, outputs: int, *inputs: int) -> Affine:
        """A linear layer or, with no `inputs`, a layer norm."""
        weight = self.read(f"{name}.weight", outputs, *inputs)
        return weight, self.read(f"{name}.bias", outputs)


def _paths(files: ModelFiles) -> list[Path]:
    if whole := files.find(_WHOLE):
        return [whole]
    index = files.find(f"{_WHOLE}.index.json")
    if index is None:
        raise files.unsuitable(
            f"it has no {_WHOLE}. A pytorch_model.bin is a pickle, which can run code, "
            "and is never read: load the model in `transformers`, and give the folder "
            "that `save_pretrained` writes"
        )
    shards = read_object(index).get("weight_map")
    if not isinstance(shards, dict):
        raise InputError("this file has no weight_map.", index)
    paths = []
    for name in sorted(set(map(str, shards.values()))):
        path = files.find(name) if Path(name).name == name else None
        if path is None:
            raise InputError(f"{name} is not beside this file, which names it.", index)
        paths.append(path)
    return paths


def _opened(path: Path) -> Any:
    safetensors = library("safetensors")
    library("ml_dtypes")  # gives numpy its bfloat16
    try:
        return safetensors.safe_open(path, "numpy")
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(
            f"this file is truncated or damaged ({error}).", path
        ) from error


def _renamed(name: str) -> str:
    for pattern, replacement in _RENAMED.items():
        name = re.sub(pattern, replacement, name)
    return name
