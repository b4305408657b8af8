"""The work folder of a saved ensemble, and the vote table in it.

No one step replaces both an ensemble and its table. So a new table waits in
`pending-FINGERPRINT/` until the ensemble is in place, and if the writer is killed
before it moves the table in, the first reader of that ensemble does.
"""

import json
import os
import shutil
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from spacy.util import get_package_path, is_package

from spacy_ga_ensemble.core.errors import EnsembleError, InputError, option
from spacy_ga_ensemble.core.files import PathArgument, write_whole
from spacy_ga_ensemble.core.outputs import check_outputs
from spacy_ga_ensemble.corpus.places import SOURCES_FILE, Sources
from spacy_ga_ensemble.voting.table import TABLE_FILE, VoteTable, work_folder
from spacy_ga_ensemble.voting.weights import Weights

# The sources name their files as they were given, which holds in one folder only.
_PATHS_FILE = "corpus-paths.json"
_WORK_FILES = (_PATHS_FILE, SOURCES_FILE, TABLE_FILE)
_FINGERPRINT = "[0-9a-f]" * 16
_PENDING = "pending-"
_PRUNED = "pruned-"
_WORK_DIR = option("work_dir")


def work_of(ensemble: PathArgument, work_dir: PathArgument | None) -> Path:
    if not isinstance(ensemble, str | PathLike):
        raise EnsembleError(
            "Give the path of the saved pipeline or weights, not a loaded one, since "
            "the vote table is found beside it."
        )
    return work_folder(Path(ensemble)) if work_dir is None else Path(work_dir)


def ensemble_files(
    ensemble: object, work_dir: PathArgument | None = None
) -> list[Path]:
    """What no output may replace: the ensemble, its vote table, and its corpus.

    ensemble: a pipeline's folder or package, a loaded pipeline, or a weights file.
    """
    path = getattr(ensemble, "path", ensemble)
    if not isinstance(path, str | PathLike):
        return []
    if isinstance(path, str) and not Path(path).exists() and is_package(path):
        path = get_package_path(path)
    work = work_of(path, work_dir)
    files = [Path(path), *(work / name for name in _WORK_FILES)]
    for folder in (work, *_pending(work)):
        # Whoever needs these files reports what is wrong with them.
        with suppress(OSError, ValueError, TypeError):
            files += map(Path, json.loads((folder / _PATHS_FILE).read_bytes()))
        with suppress(OSError, InputError):  # these also hold in a project that moved
            names = _files_of(Sources.load(folder / SOURCES_FILE))
            files += [base / name for name in names for base in (Path(), work.parent)]
    return files


def check_work(
    output: PathArgument,
    work_dir: PathArgument | None,
    inputs: Collection[object],
    *,
    overwrite: bool,
) -> None:
    """Refuse now what `saving_table` must not replace."""
    work = work_of(output, work_dir)
    check_outputs(
        [(work / name, _is_stored) for name in (SOURCES_FILE, TABLE_FILE)],
        inputs,
        overwrite=overwrite or work_dir is None,  # OUTPUT.work is ours by its name
        new_inside=True,
    )


@contextmanager
def saving_table(work: Path, table: VoteTable, sources: Sources) -> Iterator[None]:
    """The block saves the ensemble. However it ends, the ensemble has its own table."""
    pending = work / f"{_PENDING}{table.fingerprint()}"
    pending.mkdir(mode=0o700, parents=True, exist_ok=True)
    paths = [os.path.realpath(name) for name in _files_of(sources)]
    write_whole(pending / _PATHS_FILE, json.dumps(paths).encode())
    sources.save(pending / SOURCES_FILE)
    table.save(pending / TABLE_FILE)
    yield
    _move_in(pending)
    others = {*work.glob(_PRUNED + _FINGERPRINT)} - {pruned_in(work, table)}
    for stale in (*_pending(work), *others):
        shutil.rmtree(stale, ignore_errors=True)


def pruned_in(work: Path, table: VoteTable) -> Path:
    """Where the models of pruned members wait, each under its member's name."""
    return work / f"{_PRUNED}{table.fingerprint()}"


def saved_table(
    work: Path, fingerprints: Collection[str], *, needed: bool
) -> VoteTable | None:
    """fingerprints: those that the weights hold. With none, any table will do."""
    file = work / TABLE_FILE
    for pending in _pending(work):
        if pending.name.removeprefix(_PENDING) in fingerprints:
            try:
                _move_in(pending)
            except OSError:  # the disk is full, or the work folder read-only
                file = pending / TABLE_FILE
    if not file.is_file():
        if needed:
            raise InputError("there is no vote table here.", file)
        return None
    table = VoteTable.load(file)
    if fingerprints and table.fingerprint() not in fingerprints:
        raise InputError(
            "this vote table does not belong to the ensemble: it holds other text or "
            f"other votes. Give the right {_WORK_DIR}, or train again.",
            file,
        )
    return table


def missing_table(
    weights: Weights | None, ensemble: Path, work: Path, advice: str
) -> InputError:
    if weights is None or weights.table is None:
        problem = "this vote was not learned from gold, so it has no vote table."
        return InputError(f"{problem} {advice}", ensemble)
    problem = f"there is no vote table here. If it is elsewhere, give {_WORK_DIR}."
    return InputError(f"{problem} {advice}", work / TABLE_FILE)


def _pending(work: Path) -> list[Path]:
    return list(work.glob(_PENDING + _FINGERPRINT))


def _move_in(pending: Path) -> None:
    """By copying, so that it can be done again after a kill, or by two at once."""
    with suppress(FileNotFoundError):  # it is not whole, or another has moved it
        contents = {name: (pending / name).read_bytes() for name in _WORK_FILES}
        for name, data in contents.items():
            write_whole(pending.parent / name, data)
        shutil.rmtree(pending, ignore_errors=True)


def _files_of(sources: Sources) -> list[str]:
    return sorted({record.file for record in sources.records if record.file})


def _is_stored(file: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        return "version" in json.loads(archive.read("contents.json"))
    return False
