"""The files that a path stands for."""

import re
from pathlib import Path

from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.corpus.repairs import RepairKind, Repairs

NOT_DATA = RepairKind("file that holds no data", "skipped", fails_strict=False)

_SYSTEM_NAME = re.compile(r"\..*|~\$.*|.*~|__MACOSX|thumbs\.db|desktop\.ini", re.I)
_COMPANION_NAME = re.compile(
    r"(readme|licen[cs]e|copying)(\.txt)?|.*\.(md|rst|conf|cfg|py|sh|pdf|ya?ml)", re.I
)


def files_under(path: Path, repairs: Repairs) -> list[Path]:
    """The file itself, or a folder's data files at any depth, in order of name."""
    if not path.exists():
        raise InputError("there is no such file or folder.", path)
    if not path.is_dir():
        return [path]
    files = []
    for file in sorted(path.rglob("*")):
        parts = file.relative_to(path).parts
        if not file.is_file() or any(map(_SYSTEM_NAME.fullmatch, parts)):
            continue
        if _COMPANION_NAME.fullmatch(file.name):
            repairs.add(NOT_DATA, file, None)
        else:
            files.append(file)
    return files
