"""Named, replaceable parts: feature templates, learners, file formats and so on."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Generic, TypeVar

from spacy_ga_ensemble.core.errors import EnsembleError

Part = TypeVar("Part")


def import_submodules(package: str) -> None:
    for module in pkgutil.iter_modules(import_module(package).__path__):
        import_module(f"{package}.{module.name}")


class Registry(Generic[Part]):
    """Parts by name. The built-in ones register when `package` is first searched."""

    def __init__(self, kind: str, package: str) -> None:
        self._kind = kind
        self._package = package
        self._parts: dict[str, Part] = {}

    def register(self, name: str) -> Callable[[Part], Part]:
        def add(part: Part) -> Part:
            self._parts[name] = part
            return part

        return add

    def names(self) -> list[str]:
        import_submodules(self._package)
        return sorted(self._parts)

    def get(self, name: str) -> Part:
        if name not in self._parts and name not in self.names():
            raise EnsembleError(
                f"Unknown {self._kind} {name!r}. "
                f"Choose from: {', '.join(self.names())}."
            )
        return self._parts[name]
