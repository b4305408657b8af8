"""Attaches `ga-ensemble` to spaCy's command line.

Every `python -m spacy` imports this package, so each command imports its API
function only when it runs.
"""

from spacy.cli import app as spacy_app

from spacy_ga_ensemble.cli.app import app
from spacy_ga_ensemble.core.registry import import_submodules

import_submodules(f"{__name__}.commands")
spacy_app.add_typer(app)
