"""Where parallel work runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from spacy_ga_ensemble.core.errors import EnsembleError

# Each worker holds its own feature matrices, so more must be asked for.
_MOST_DEFAULT_JOBS = 4


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run joblib's work in this many processes; -1 means one for each core."""
    if jobs is None:
        jobs = min(joblib.cpu_count(), _MOST_DEFAULT_JOBS)
    if jobs < 1 and jobs != -1:
        raise EnsembleError(f"--jobs is at least 1, or -1 for every core, not {jobs}.")
    # Read-only memory maps would make numba compile every loop a second time.
    with joblib.parallel_config("loky", n_jobs=jobs, max_nbytes=None):
        yield
