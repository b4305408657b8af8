"""A model's weights, read from safetensors files and named as in BERT."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from spacy_ga_ensemble.core.arrays import Floats
from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.encoding.extra import library
from spacy_ga_ensemble.encoding.model_files import CONFIG, ModelFiles, read_object

WORDS = "embeddings.word_embeddings.weight"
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


class Checkpoint:
    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        found: dict[str, tuple[Path, Any]] = {}
        for path in _paths(files):
            file = _opened(path)
            found |= dict.fromkeys(file.keys(), (path, file))
        # A model with a task head has "bert." or the like before the names.
        prefixes = [name.removesuffix(WORDS) for name in found if name.endswith(WORDS)]
        prefix = min(sorted(prefixes), key=len, default="")
        self._places = {
            _renamed(name.removeprefix(prefix)): (*place, name)
            for name, place in found.items()
            if name.startswith(prefix)
        }

    def read(self, name: str, *shape: int | None) -> Floats:
        """`None` in the shape stands for any length."""
        if name not in self._places:
            raise self._files.unsuitable(f"its weights lack {name}")
        path, file, stored_name = self._places[name]
        stored = file.get_slice(stored_name)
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
        weights = file.get_tensor(stored_name).astype(np.float32, copy=False)
        if not np.isfinite([weights.min(), weights.max()]).all():
            raise InputError(f"{stored_name} is not finite.", path)
        return weights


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
