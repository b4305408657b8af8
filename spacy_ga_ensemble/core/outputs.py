"""The one rule for what a command may replace."""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import TextIO

from spacy_ga_ensemble.core.errors import InputError, option
from spacy_ga_ensemble.core.files import STANDARD_STREAM, PathArgument, is_stream

# Whether a file is an earlier result of the command that is about to replace it.
IsOwn = Callable[[Path], bool]

# The files of `--code`, which are inputs of whatever this process goes on to do.
imported_code: set[Path] = set()


def check_outputs(
    outputs: Iterable[tuple[PathArgument | None, IsOwn | None]],
    inputs: Iterable[object],
    *,
    overwrite: bool,
    folder: bool = False,
    new_inside: bool = False,
) -> None:
    """Refuse outputs that would lose something. Call it before any long work.

    An input, a file inside one, or a read-only file is never replaced. Anything else
    that exists needs `overwrite`, unless it is empty or the command's own result.

    outputs: each path with its `IsOwn`, which is None for a file that is made to be
        edited. An `IsOwn` that cannot parse the file may simply raise. A path of None
        is passed over, and "-" is standard output.
    inputs: all that the command reads: paths, "-" for standard input, what has a
        `path` (a pipeline, a corpus), and lists, sets or dicts of these. Anything else
        is passed over.
    folder: whether the outputs are folders.
    new_inside: allow a new output in an input folder, as it is not read as input.
        That is always allowed in a pipeline's folder.
    """
    given = [(Path(path), is_own) for path, is_own in outputs if path is not None]
    read = list(_paths(inputs))
    for (first, _), (second, _) in combinations(given, 2):
        if _real(first) == _real(second) and not first.is_char_device():
            raise InputError("the outputs need a file each.", first)
    for path, is_own in given:
        _check_kind(path, folder)
        if is_stream(path):
            check_unread(path, [path], read)
            continue
        is_earlier = path.exists() and _recognises(is_own, path)
        around = [each for each in read if _real(each) in _real(path).parents]
        # A report may be kept beside a pipeline's own files.
        beside = [each for each in around if _real(each) == _real(path).parent]
        spared = [each for each in beside if is_earlier and is_pipeline(each)]
        check_unread(path, [path], [each for each in read if each not in spared])
        if not new_inside and not all(map(is_pipeline, around)):
            raise InputError("the output must lie outside the text that is read.", path)
        check_writable(path)
        if not (overwrite or is_earlier or _is_empty(path)):
            what = "this folder" if folder else "this file"
            raise InputError(
                f"{what} exists and may hold labels or other work. Choose another "
                f"name, or give {option('overwrite', True)} to replace it.",
                path,
            )


def check_unread(
    path: Path, replaced: Iterable[Path], inputs: Iterable[object]
) -> None:
    """replaced: what writing `path` replaces. Of a folder, that may be a part."""
    lost = _identities(replaced, sys.stdout)
    for each in [*_paths(inputs), *imported_code] if lost else ():
        if lost.isdisjoint(_identities([each], sys.stdin)):
            continue
        problem = "this is one of the inputs"
        if _real(path) in _real(each).parents:
            problem = f"this holds the input {each}"
        elif each.is_dir() and _real(path) != _real(each):
            problem += f", as part of {each}"
        raise InputError(f"{problem}, so it is left as it is.", path)


def check_writable(path: Path) -> None:
    """Replacing needs only a writable folder, so the path's own mode is asked too."""
    real = _real(path)
    if real.exists() and not (real.stat().st_mode & 0o222 and os.access(real, os.W_OK)):
        raise InputError("this is read-only, so it is left as it is.", path)
    nearest = next((each for each in real.parents if each.exists()), real)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError("this is not a folder that can be written to.", nearest)


def is_pipeline(path: Path) -> bool:
    return all((path / name).is_file() for name in ("config.cfg", "meta.json"))


def _check_kind(path: Path, folder: bool) -> None:
    if _real(path).is_symlink():
        raise InputError("this link leads back to itself.", path)
    if path.is_dir() and not folder:
        raise InputError("this is a folder. Give the name of a file to write.", path)
    if folder and (path.is_file() or is_stream(path)):
        raise InputError("this is a file. Give the name of a folder to write.", path)


def _identities(paths: Iterable[Path], standard: TextIO) -> set[tuple[int, int]]:
    """Of the plain files and folders at or below the paths, by whatever name."""
    found, waiting = set[tuple[int, int]](), list(paths)
    while waiting:
        path = waiting.pop()
        with suppress(OSError, ValueError, AttributeError):
            is_standard = str(path) == STANDARD_STREAM
            status = os.fstat(standard.fileno()) if is_standard else path.stat()
            is_folder = stat.S_ISDIR(status.st_mode)
            identity = status.st_dev, status.st_ino
            if identity not in found and (is_folder or stat.S_ISREG(status.st_mode)):
                found.add(identity)
                waiting.extend(path.iterdir() if is_folder else ())
    return found


def _paths(inputs: Iterable[object]) -> Iterator[Path]:
    for each in inputs:
        if isinstance(path := getattr(each, "path", each), str | os.PathLike):
            # A string may as well be a text, or the name of a package, or LABEL=FILE.
            names = os.fspath(path), os.fspath(path).partition("=")[2]
            for name in {*names, *map(os.path.expanduser, names)}:
                if name == STANDARD_STREAM or os.path.exists(name):  # noqa: PTH110
                    yield Path(name)
        elif isinstance(each, Mapping):
            yield from _paths(each.values())
        elif isinstance(each, list | tuple | set):
            yield from _paths(each)


def _recognises(is_own: IsOwn | None, path: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        return is_own is not None and is_own(path)
    return False


def _is_empty(path: Path) -> bool:
    if path.is_dir():
        return not any(path.iterdir())
    return not path.exists() or not path.stat().st_size


def _real(path: Path) -> Path:
    """`Path.resolve` raises on a loop of links before Python 3.13."""
    return Path(os.path.realpath(path))
