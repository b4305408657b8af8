"""Where the presets are. Each is an ordinary spaCy config."""

from pathlib import Path

from spacy_ga_ensemble.core.errors import EnsembleError

_PACKAGE = Path(__file__).parents[1]


def preset_names() -> list[str]:
    return sorted(path.stem for path in _folder().glob("*.cfg"))


def preset_path(name: str) -> Path:
    if name not in preset_names():
        raise EnsembleError(
            f"Unknown preset {name!r}. Choose from: {', '.join(preset_names())}."
        )
    return _folder() / f"{name}.cfg"


def is_preset(path: Path) -> bool:
    return path.parent == _folder()


def _folder() -> Path:
    # A wheel has the presets inside the package, and a checkout has them beside it.
    # `python -m` in a checkout imports the checkout even when a wheel is installed.
    installed = _PACKAGE / "configs"
    return installed if installed.is_dir() else _PACKAGE.parent / "configs"
