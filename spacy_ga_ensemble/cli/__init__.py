"""Attaches `ga-ensemble` to spaCy's command line.

Every `python -m spacy` imports this package, so it must import nothing heavy. The
commands call the public functions, each of which is loaded on first use.
"""

from spacy.cli import app as spacy_app

from spacy_ga_ensemble.cli import analysis, tagging, training
from spacy_ga_ensemble.cli.app import add_commands, app

add_commands(
    training.train,
    tagging.tag,
    tagging.redact,
    analysis.evaluate,
    analysis.report,
    analysis.compare,
    training.evolve,
    training.select_features,
    training.combine,
    tagging.vote,
    tagging.convert,
    analysis.suggest,
    analysis.audit,
    analysis.correct,
    analysis.adjudicate,
    training.warm_up,
)
spacy_app.add_typer(app)
