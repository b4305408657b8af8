"""Run `spacy package`, and build the source package without the network.

spaCy would build it in a new environment, for which setuptools must be downloaded.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from spacy.cli.package import package
from spacy.util import load_meta

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--name", required=True)
    parser.add_argument("--version", required=True)
    given = parser.parse_args()
    package(
        given.pipeline,
        given.output,
        name=given.name,
        version=given.version,
        create_sdist=False,
        force=True,
        silent=False,
    )
    lang = load_meta(given.pipeline / "meta.json")["lang"]
    # spaCy does not repeat a language that the name starts with.
    name = f"{lang}_{given.name.removeprefix(f'{lang}_')}"
    folder = given.output / f"{name}-{given.version}"
    building = subprocess.run(
        [sys.executable, "-m", "build", "--sdist", "--no-isolation"],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if building.returncode:
        sys.exit(building.stdout.decode(errors="replace"))
    print(f"Wrote the source package in {folder / 'dist'}")
