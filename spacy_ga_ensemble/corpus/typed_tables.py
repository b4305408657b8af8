"""What the readers of binary files share."""

from collections.abc import Iterator
from contextlib import contextmanager

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.source import SourceFile


@contextmanager
def library_errors(kind: str, source: SourceFile) -> Iterator[None]:
    """Name the extra if the library is missing, and the file if the library fails."""
    try:
        yield
    except EnsembleError:
        raise
    except ImportError as error:
        raise source.error(
            f"reading {kind} needs {error.name}: "
            "pip install 'spacy-ga-ensemble[tables]'. Or save it as CSV or JSONL."
        ) from None
    # On a damaged file, these libraries raise nearly every kind of error.
    except Exception as error:
        problem = f"this is not {kind}, or it is damaged: {quoted(str(error))}."
        raise source.error(problem) from None
