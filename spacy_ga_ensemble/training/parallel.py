"""Where parallel work runs: in local processes, or on a Dask cluster."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.release import code_digest

# Each worker holds its own feature matrices, so more must be asked for.
_MOST_DEFAULT_JOBS = 4
_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_WORKERS = 120


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run joblib's work in this many processes (-1: every core), or on a cluster."""
    if scheduler is not None:
        with _cluster(scheduler), joblib.parallel_config("dask", n_jobs=-1):
            yield
        return
    if jobs is None:
        jobs = min(joblib.cpu_count(), _MOST_DEFAULT_JOBS)
    if jobs < 1 and jobs != -1:
        raise EnsembleError(f"--jobs is at least 1, or -1 for every core, not {jobs}.")
    # Read-only memory maps would make numba compile every loop a second time.
    with (
        joblib.parallel_config("loky", n_jobs=jobs, max_nbytes=None),
        warnings.catch_warnings(),
    ):
        # loky replaces a worker whose memory has grown, and no work is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        yield


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise EnsembleError(
            "--scheduler needs Dask: install this package with its `dask` extra."
        ) from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise EnsembleError(
            f"Cannot reach a Dask scheduler at {address}: {error}"
        ) from None
    # The corpus travels inside a task on purpose.
    quiet = {"distributed.admin.large-graph-warning-threshold": "100GB"}
    with client, dask.config.set(quiet):
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_WORKERS)
        except TimeoutError:
            raise EnsembleError(f"The scheduler at {address} has no workers.") from None
        for worker, digest in client.run(code_digest, on_error="return").items():
            if digest != code_digest():
                raise EnsembleError(
                    f"The worker {worker} lacks this release of spacy_ga_ensemble. "
                    "Install the same one on every machine."
                )
        yield
