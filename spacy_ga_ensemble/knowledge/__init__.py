"""Feature templates that need spaCy to read what they learn from."""

from spacy_ga_ensemble.core.registry import import_submodules

import_submodules(__name__)
