"""Where parallel work runs: in local processes, or on a Dask cluster."""

import multiprocessing
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from multiprocessing.connection import Connection
from typing import TypeVar

import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import threadpool_limits

from spacy_ga_ensemble.core.errors import EnsembleError, option

Value = TypeVar("Value")

# Each worker holds its own feature matrices, so more must be asked for.
_MOST_DEFAULT_JOBS = 4


def workers(
    jobs: int | None = None, scheduler: str | None = None
) -> AbstractContextManager[None]:
    """Run joblib's work in this many processes (-1: every core), or on a cluster."""
    if scheduler is None:
        return _processes(jobs)
    try:
        from spacy_ga_ensemble.core.cluster import cluster_at
    except ImportError:
        raise EnsembleError(
            f"{option('scheduler')} needs Dask: install this package with its "
            "`dask` extra."
        ) from None
    return cluster_at(scheduler)


def local_cores() -> int:
    """How many of this machine's cores the enclosing `workers` allows."""
    return min(joblib.effective_n_jobs(None), joblib.cpu_count())


@contextmanager
def in_threads(most: int | None = None) -> Iterator[bool]:
    """Within it, the enclosing `workers` are threads, unless they are a cluster's.

    It yields whether they are. Then BLAS has one thread, and tasks must not set that
    again: the search for libraries can deadlock with another thread's import.
    """
    if hasattr(get_active_backend()[0], "send_once"):
        yield False
        return
    jobs = joblib.effective_n_jobs(None)
    threads = joblib.parallel_config("threading", n_jobs=min(jobs, most or jobs))
    with threads, threadpool_limits(1):
        yield True


def sent_once(value: Value) -> Value:
    """A positional argument for many tasks, which must not change afterwards.

    On a cluster it is a handle, in whose place the tasks get the value.
    """
    send = getattr(get_active_backend()[0], "send_once", None)
    return value if send is None else send(value)


@contextmanager
def _processes(jobs: int | None) -> Iterator[None]:
    if jobs is None:
        jobs = min(joblib.cpu_count(), _MOST_DEFAULT_JOBS)
    if jobs < 1 and jobs != -1:
        raise EnsembleError(
            f"{option('jobs')} is at least 1, or -1 for every core, not {jobs}."
        )
    with (
        joblib.parallel_config(
            "loky",
            n_jobs=jobs,
            # Read-only memory maps would make numba compile every loop a second time.
            max_nbytes=None,
            initializer=_end_with_parent,
            initargs=(_lifeline()[0],),
        ),
        warnings.catch_warnings(),
    ):
        # loky replaces a worker whose memory has grown, and no work is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        yield


@cache
def _lifeline() -> tuple[Connection, Connection]:
    """A pipe that nothing is written to, and that closes when this process ends.

    Workers get only its reading end. They are reused, so it outlives each run.
    """
    return multiprocessing.Pipe(duplex=False)


def _end_with_parent(lifeline: Connection) -> None:
    """loky's workers outlive a parent that is killed, and keep its trackers alive."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
