"""Fail unless the downloaded assets match their checksums in project.yml.

`spacy project assets` reports a mismatch, but keeps the file and exits with 0.
"""

import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path

import srsly


def check_assets(inputs: Sequence[Path]) -> int:
    """Check the assets that are among these files or folders, and count them."""
    places = [path.resolve() for path in inputs]
    checksums = {
        Path(asset["dest"]): asset["checksum"]
        for asset in srsly.read_yaml("project.yml").get("assets", [])
        if "checksum" in asset
        and any(map(Path(asset["dest"]).resolve().is_relative_to, places))
    }
    problems = [_problem(path, checksum) for path, checksum in checksums.items()]
    if any(problems):
        sys.exit("\n".join(f"Error: {problem}" for problem in problems if problem))
    return len(checksums)


def _problem(path: Path, expected: str) -> str | None:
    download = "run `python -m spacy project assets`"
    if not path.is_file():
        return f"{path} is missing; {download}."
    found = hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()
    if found == expected:
        return None
    # The download passes over a file that exists, whatever it holds.
    return f"{path} has the checksum {found}, not {expected}. Delete it and {download}."


if __name__ == "__main__":
    print(f"{check_assets([Path()])} assets match their checksums.")
