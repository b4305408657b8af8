"""Run `ga-ensemble evolve`, unless the pipeline's vote has no weights to learn.

Usage: python -m scripts.evolve FOLDER [the options of evolve]
"""

import sys
from pathlib import Path

from spacy.util import load_config

from spacy_ga_ensemble.cli.app import app

if __name__ == "__main__":
    config = load_config(Path(sys.argv[1], "config.cfg"), interpolate=True)
    if any(settings.get("folds") == 0 for settings in config["components"].values()):
        print("This preset's vote has fixed weights, so there is nothing to evolve.")
    else:
        app(["evolve", *sys.argv[1:]])
