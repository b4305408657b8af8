"""The log of everything that reading changed or left out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spacy_ga_ensemble.core.errors import InputError

_EXAMPLES_KEPT = 5
_LONGEST_QUOTE = 60


def quoted(value: object) -> str:
    """A value from a file, made short and printable for a message."""
    text = repr(value[:_LONGEST_QUOTE] if isinstance(value, str) else value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


@dataclass(frozen=True)
class RepairKind:
    fault: str
    remedy: str
    # False where the file itself asks for it, as with a rejected annotation.
    fails_strict: bool = True
    # True where the repair gives up one of the file's spans.
    loses_span: bool = False


@dataclass
class Repair:
    """How often one kind of repair was made, and the first few places."""

    kind: RepairKind
    count: int = 0
    examples: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        heading = f"{self.count:,} x {self.kind.fault}: {self.kind.remedy}"
        return "\n  ".join([heading, *self.examples])


class Repairs:
    def __init__(self, strict: bool = False) -> None:
        self._strict = strict
        self._by_kind: dict[RepairKind, Repair] = {}

    def add(
        self, kind: RepairKind, path: Path, line: int | None, detail: str = ""
    ) -> None:
        if self._strict and kind.fails_strict:
            fault = f"{kind.fault} ({detail})" if detail else kind.fault
            raise InputError(f"{fault}. Without --strict: {kind.remedy}.", path, line)
        repair = self._by_kind.setdefault(kind, Repair(kind))
        repair.count += 1
        if len(repair.examples) < _EXAMPLES_KEPT:
            place = str(path) if line is None else f"{path}:{line}"
            repair.examples.append(f"{place}: {detail}" if detail else place)

    def __iter__(self) -> Iterator[Repair]:
        return iter(self._by_kind.values())

    def __len__(self) -> int:
        return len(self._by_kind)


# Kinds that several formats share. The others stand beside the code that makes them.
NOT_ANNOTATED = RepairKind("task with no annotation", "left out", fails_strict=False)
SEVERAL = RepairKind(
    "task with annotations that differ",
    "the ground truth or else the latest is kept, but `adjudicate` can merge them",
)
NO_LABEL = RepairKind("span with no label", "marked unknown", loses_span=True)
DISCONTINUOUS = RepairKind("span in separate pieces", "marked unknown")
NO_WORD = RepairKind("tag with no word", "dropped")
REJECTED = RepairKind("rejected or skipped annotation", "left out", fails_strict=False)
