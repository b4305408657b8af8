"""The files that a path stands for."""

import re
from pathlib import Path

from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.corpus.repairs import RepairKind, Repairs

NOT_DATA = RepairKind("file that holds no data", "skipped", fails_strict=False)
NO_SPANS_FILE = RepairKind("brat text with no .ann file", "skipped")

_SYSTEM_NAME = re.compile(r"\..*|~\$.*|.*~|__MACOSX|thumbs\.db|desktop\.ini", re.I)
_COMPANION_NAME = re.compile(
    r"(readme|licen[cs]e|copying)(\.txt)?|.*\.(md|rst|conf|cfg|py|sh|pdf|ya?ml|dtd|xsd)"
    # What Hugging Face saves beside a dataset's rows.
    r"|(dataset_(infos?|dict)|state)\.json|cache-\w+\.arrow",
    re.I,
)
# Beside labels these are notes, but they are text like any other.
_PROSE_NAME = re.compile(r"(?!readme|licen[cs]e).*\.(md|rst)", re.I)
_MEDIA_NAME = re.compile(r".*\.(png|jpe?g|gif|svg|webp|ico|mp[34]|wav)", re.I)


def files_under(path: Path, repairs: Repairs, *, with_spans: bool = True) -> list[Path]:
    """The file itself, or a folder's data files at any depth, in order of name.

    Of a brat pair, this gives the .ann file if `with_spans`, and else the text.
    """
    if not path.exists():
        raise InputError("there is no such file or folder.", path)
    if not path.is_dir():
        return [path]
    files = []
    for file in sorted(path.rglob("*")):
        parts = file.relative_to(path).parts
        if not file.is_file() or any(map(_SYSTEM_NAME.fullmatch, parts)):
            continue
        is_prose = not with_spans and _PROSE_NAME.fullmatch(file.name)
        is_companion = _COMPANION_NAME.fullmatch(file.name) and not is_prose
        if is_companion or _MEDIA_NAME.fullmatch(file.name):
            repairs.add(NOT_DATA, file, None)
        else:
            files.append(file)
    spans = {file for file in files if file.suffix == ".ann"}
    if not with_spans:
        return [file for file in files if file not in spans]
    brat_folders = {file.parent for file in spans}
    texts = {f for f in files if f.suffix == ".txt" and f.parent in brat_folders}
    for text in sorted(texts):
        if text.with_suffix(".ann") not in spans:
            repairs.add(NO_SPANS_FILE, text, None)
    return [file for file in files if file not in texts]
