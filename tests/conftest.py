import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora. Tests that need it skip without it."""
    folder = os.environ.get("NER_CORPORA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("NER_CORPORA does not name a folder of corpora")
    return Path(folder)
