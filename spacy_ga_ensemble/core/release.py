"""Tells this release's code from any other's."""

import hashlib
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def _digest() -> str:
    digest = hashlib.sha256()
    files = {
        path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")
    }
    for name in sorted(files):
        # Git may have written Windows line ends.
        code = files[name].read_bytes().replace(b"\r\n", b"\n")
        digest.update(f"{name} {len(code)} ".encode() + code)
    return digest.hexdigest()[:32]


# Read on import, since an upgrade may replace the files under a running process.
_DIGEST = _digest()


def code_digest() -> str:
    """Changes with any file of the package, so it keys all that code has made."""
    return _DIGEST
