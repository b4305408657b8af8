"""What every step of one training shares, and the fits that it keeps.

Finished fits go in the work folder, so that a killed or changed run repeats only what
it must.
"""

import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.files import clear_leftovers, to_evict, write_whole
from spacy_ga_ensemble.core.parallel import workers
from spacy_ga_ensemble.core.release import code_digest
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.storage import State, StoredFormat, digest_of

# Called with a stage's name, its finished steps and their total.
Progress = Callable[[str, int, int], None]

_FORMAT = StoredFormat("cached fit", 1)
_ENTRY = re.compile(r"fit-(?P<code>[0-9a-f]{32})-[0-9a-f]{32}\.zip")


def silent(stage: str, done: int, total: int) -> None:
    """The progress of a run that shows none."""


@dataclass(frozen=True)
class Run:
    """Where and how members are fitted. Only the seed changes the result."""

    seed: int = 0
    work: Path | None = None  # with no work folder, no fit is kept
    progress: Progress = silent
    jobs: int | None = None
    scheduler: str | None = None

    @cached_property
    def cache(self) -> "FitCache":
        return FitCache(self.work and self.work / "cache")

    def workers(self) -> AbstractContextManager[None]:
        """Within it, parallel work goes to this run's processes or cluster."""
        return workers(self.jobs, self.scheduler)


@dataclass(frozen=True, eq=False)
class Fit:
    """What fitting a member gave: held-out predictions, a final model, or both."""

    held_out: Spans | None
    model: bytes  # empty unless it was fitted on everything
    fitting_seconds: float  # of CPU time
    tagging_seconds: float  # for the text that was held out
    marginals: Spans | None = None  # on the text that was held out


class FitCache:
    """One run's use of a cache folder, which it tidies first.

    Each entry that the run uses gets the run's start as its time of modification. So
    the folder itself tells which entries belong together, and how recent they are.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._started: int | None = None

    def get(self, key: str) -> Fit | None:
        """None for an entry that is missing or damaged: it is fitted again."""
        if self._folder is not None:
            with (
                suppress(FileNotFoundError, InputError),
                self._using(self._folder, key) as path,
            ):
                return _FORMAT.load(path.read_bytes(), path, _restored)
        return None

    def put(self, key: str, fit: Fit) -> None:
        if self._folder is None:
            return
        state = {
            "held_out": None if fit.held_out is None else vars(fit.held_out),
            "marginals": None if fit.marginals is None else vars(fit.marginals),
            "model": np.frombuffer(fit.model, dtype=np.uint8),
            "seconds": [fit.fitting_seconds, fit.tagging_seconds],
        }
        with self._using(self._folder, key) as path:
            write_whole(path, _FORMAT.dump(state))

    @contextmanager
    def _using(self, folder: Path, key: str) -> Iterator[Path]:
        if self._started is None:
            self._started = time.time_ns()
            _tidy(folder)
        path = folder / f"fit-{code_digest()}-{digest_of(key)}.zip"
        yield path
        with suppress(OSError):  # a cache that is read-only is still of use
            os.utime(path, ns=(self._started, self._started))


def _tidy(folder: Path) -> None:
    """Delete the fits of other code, and then those of the least recent runs."""
    clear_leftovers(folder, _ENTRY.fullmatch)
    runs: defaultdict[int, dict[Path, int]] = defaultdict(dict)
    for path in folder.glob("*.zip"):
        if name := _ENTRY.fullmatch(path.name):
            with suppress(OSError):  # another run may be tidying too
                if name["code"] == code_digest():
                    status = path.stat()
                    runs[status.st_mtime_ns][path] = status.st_size
                else:
                    path.unlink()
    sizes = {start: sum(runs[start].values()) for start in sorted(runs, reverse=True)}
    for start in to_evict(sizes, max(sizes.values(), default=0)):
        for path in runs[start]:
            with suppress(OSError):
                path.unlink()


def _restored(state: State) -> Fit:
    spans, marginals = (
        each and Spans(tuple(each["labels"]), each["rows"], each["scores"])
        for each in (state["held_out"], state["marginals"])
    )
    fitting, tagging = state["seconds"]
    return Fit(spans, state["model"].tobytes(), fitting, tagging, marginals)
