"""Runs the fits that tune an encoder, in threads of this process.

They are long, so each shows its steps and keeps its epochs. In one process they share
PyTorch and any CUDA device, and no worker needs PyTorch or the model's files.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from threading import Event, Lock

from threadpoolctl import threadpool_limits

from spacy_ga_ensemble.core.parallel import local_cores
from spacy_ga_ensemble.pretrained.tuned import Journal
from spacy_ga_ensemble.training.run import Fit, Run

_Fits = dict[tuple[str, int], Fit]  # by member and fold

_MOST_THREADS = 3  # each takes about 400 MB with a base model
_STAGE, _STEPS = "Tuning the encoder", 1000


def run_tuned_fits(
    fits: Mapping[str, tuple[int, Callable[[Journal], _Fits]]], run: Run
) -> _Fits:
    """fits: by their keys in the cache, the size of each, and what makes it."""
    shares, lock, stopped = dict.fromkeys(fits, 0.0), Lock(), Event()
    total = sum(size for size, _ in fits.values())

    def fit(key: str) -> _Fits:
        def report(share: float) -> None:
            with lock:
                if stopped.is_set():
                    raise CancelledError
                shares[key] = share
                done = sum(shares[each] * size for each, (size, _) in fits.items())
                run.progress(
                    _STAGE, min(int(_STEPS * done / total), _STEPS - 1), _STEPS
                )

        def keep(state: bytes) -> None:
            run.cache.put(f"{key} so far", Fit(None, state, 0.0, 0.0))

        report(0.0)
        kept = run.cache.get(f"{key} so far")
        result = fits[key][1](Journal(kept.model if kept else b"", keep, report))
        run.cache.put(key, *result.values())
        keep(b"")
        return result

    finished: _Fits = {}
    threads = min(local_cores(), _MOST_THREADS)
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        try:
            for each in as_completed([pool.submit(fit, key) for key in fits]):
                finished |= each.result()
        finally:
            stopped.set()  # after an error or Ctrl-C, the others end at their next step
    run.progress(_STAGE, _STEPS, _STEPS)
    return finished
