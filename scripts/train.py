"""Run `ga-ensemble train` on a converted corpus, with its dev set if it has one.

Usage: python -m scripts.train FOLDER [the options of train]
"""

import sys
from pathlib import Path

from spacy_ga_ensemble.cli.app import app

if __name__ == "__main__":
    folder, *options = sys.argv[1:]
    if (dev := Path(folder, "dev.spacy")).is_file():
        options += ["--dev", str(dev)]
    app(["train", str(Path(folder, "train.spacy")), *options])
