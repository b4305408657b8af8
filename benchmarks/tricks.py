"""What each trick of the tagging path is worth: the time with it turned off.

`python -m benchmarks.tricks RESULTS`. It shares its pipeline with `benchmarks.peers`.
"""

import sys
from collections import deque
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import spacy
from spacy.tokens import Doc

from benchmarks.measuring import cpu_seconds
from benchmarks.systems import Workspace, raw_text
from spacy_ga_ensemble.pipeline import batch_pipe
from spacy_ga_ensemble.pipeline.streaming import skip_attributes
from spacy_ga_ensemble.pipeline.token_map import without_entities
from spacy_ga_ensemble.pipeline.tracked_groups import TrackedGroups

_ROUNDS = 5
_put = TrackedGroups.put


def _put_and_make(groups, name, group):
    _put(groups, name, group)
    groups._made(name)


WITHOUT = {
    "nothing": nullcontext(),
    "one scoring pass": patch.object(batch_pipe, "join", lambda models: {}),
    "unread groups": patch.object(TrackedGroups, "put", _put_and_make),
    "no lexical attributes": nullcontext(),
}


def _seconds(space: Workspace, docs: list[Doc], trick: str) -> tuple[float, float]:
    """On raw text that is new to the pipeline, and then on tokenized Docs."""
    with WITHOUT[trick]:
        nlp = spacy.load(space.model("efficiency"))
        nlp("Nothing here, such as Paris, is in the test. " * 500)
        if trick != "no lexical attributes":
            skip_attributes(nlp)
        raw = cpu_seconds(partial(deque, nlp.pipe(list(map(raw_text, docs))), 0))
        copies = [without_entities(doc, nlp.vocab) for doc in docs]
        return raw, cpu_seconds(partial(deque, nlp.pipe(copies), 0))


def main(results: Path) -> None:
    space = Workspace(results, "conll2003-en")
    space.trained("efficiency")
    docs = space.docs("test")
    rounds = [[_seconds(space, docs, each) for each in WITHOUT] for _ in range(_ROUNDS)]
    best = np.min(rounds, axis=0)
    for trick, (raw, tokenized) in zip(WITHOUT, best / best[0], strict=True):
        print(f"Without {trick}: {raw:.2f} times on raw text, {tokenized:.2f} on Docs")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
