import os
from pathlib import Path

import pytest

import spacy_ga_ensemble

SAMPLE = Path(__file__).parents[1] / "assets" / "sample"


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora. Tests that need it skip without it."""
    folder = os.environ.get("NER_CORPORA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("NER_CORPORA does not name a folder of corpora")
    return Path(folder)


@pytest.fixture(scope="session")
def sample():
    """The train, dev and test Docs of the project's own sample."""
    return {
        part: spacy_ga_ensemble.read_corpus(SAMPLE / f"{part}.conll", lang="en")
        for part in ("train", "dev", "test")
    }


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The default preset trained on the sample. Tests must not change it."""
    output = tmp_path_factory.mktemp("trained") / "model"
    return spacy_ga_ensemble.train(
        SAMPLE / "train.conll", output, lang="en", dev=SAMPLE / "dev.conll", jobs=1
    )
