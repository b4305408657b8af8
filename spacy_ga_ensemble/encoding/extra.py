"""The libraries of the `encoder` extra, imported only when they are needed."""

import importlib
import os
from types import ModuleType

from spacy_ga_ensemble.core.errors import EnsembleError


def library(name: str) -> ModuleType:
    if name == "onnxruntime":
        # Unless this is set at its import, it reports its use over the network.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise EnsembleError(
            f'An encoder needs {name}: pip install "spacy_ga_ensemble[encoder]"'
        ) from error
