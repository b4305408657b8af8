"""Writing a file whole or not at all."""

import os
import uuid
from pathlib import Path

PathArgument = str | os.PathLike[str]


def write_whole(path: Path, data: bytes) -> None:
    """A kill or a full disk leaves the earlier file as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
