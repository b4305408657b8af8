"""A progress bar for each stage of a long job."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function of the stage's name, its finished steps and their total."""
    bars: dict[str, tqdm] = {}

    def show(stage: str, done: int, total: int) -> None:
        if stage not in bars or (bars[stage].disable and done < total):
            bars[stage] = tqdm(desc=stage, total=total, initial=done, mininterval=1)
        bars[stage].update(done - bars[stage].n)
        if done >= total:
            bars[stage].close()

    try:
        yield show
    finally:
        for bar in bars.values():
            bar.close()


@contextmanager
def counter(
    stage: str, unit: str, *, is_hidden: bool = False
) -> Iterator[Callable[[int], None]]:
    """For a stream, whose total is unknown. Yields a function of the count so far."""
    with tqdm(
        desc=stage, unit=f" {unit}", mininterval=1, delay=1, disable=is_hidden
    ) as bar:

        def show(done: int) -> None:
            bar.update(done - bar.n)

        yield show
