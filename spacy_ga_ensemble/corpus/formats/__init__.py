"""File formats, one to a module."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from spacy_ga_ensemble.core.registry import Registry
from spacy_ga_ensemble.corpus.records import Record
from spacy_ga_ensemble.corpus.source import Source

Reader = Callable[[Source], Iterable[Record]]


@dataclass(frozen=True)
class Format:
    read: Reader
    recognises: Callable[[Source], bool]
    # Formats are asked in this order, so those with a sure sign come first.
    order: int


formats: Registry[Format] = Registry("format", __name__)


def file_format(
    name: str, *, recognises: Callable[[Source], bool], order: int
) -> Callable[[Reader], Reader]:
    def register(read: Reader) -> Reader:
        formats.register(name)(Format(read, recognises, order))
        return read

    return register


def format_of(source: Source, name: str | None = None) -> Format:
    """The named format, or else the one that the file looks like."""
    if name is not None:
        return formats.get(name.lower())
    known = sorted(map(formats.get, formats.names()), key=lambda found: found.order)
    return next(found for found in known if found.recognises(source))
