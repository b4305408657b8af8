"""Registers the factories.

Every `spacy.blank()` in the environment imports these modules, so each imports its
component only when its factory is called.
"""

from spacy_ga_ensemble.core.registry import import_submodules

import_submodules(__name__)
