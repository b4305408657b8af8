"""A chart's axes, lines and dots, and their places in its SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

_TICKS = 6
_LETTER_WIDTH, _LINE_HEIGHT = 6.6, 13
_LONGEST_NAME = 22

Pair = tuple[float, float]
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: tuple[float, ...]  # the first and the last are its ends
    is_logarithmic: bool = False

    @classmethod
    def around(
        cls, title: str, values: Iterable[float], least_span: float = 1
    ) -> "Axis":
        """Round ticks that cover the values."""
        values = list(values)
        low, high = min(values), max(values)
        rough = max(high - low, least_span) / _TICKS
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * size for size in (1, 2, 5, 10) if unit * size >= rough)
        last = math.ceil(round(high / step, 6))
        first = min(math.floor(round(low / step, 6)), last - 1)
        return cls(title, tuple(round(i * step, 9) for i in range(first, last + 1)))

    @classmethod
    def logarithmic(cls, title: str, values: Sequence[float]) -> "Axis":
        first = math.floor(math.log10(min(values)))
        last = max(math.ceil(math.log10(max(values))), first + 1)
        return cls(title, tuple(10.0**power for power in range(first, last + 1)), True)

    def share(self, value: float) -> float:
        """How far along the axis the value lies, from 0 to 1."""
        scale = math.log if self.is_logarithmic else float
        low, high = scale(self.ticks[0]), scale(self.ticks[-1])
        return min(max((scale(value) - low) / (high - low), 0.0), 1.0)

    def holds(self, value: float) -> bool:
        return self.ticks[0] <= value <= self.ticks[-1]


@dataclass(frozen=True)
class Line:
    points: Sequence[Pair]
    style: str = "main"


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    hint: str  # shown under the pointer
    name: str = ""  # written beside it, if there is room
    style: str = "member"
    interval: Pair | None = None  # of y


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    lines: Sequence[Line] = ()
    dots: Sequence[Dot] = ()  # the earlier get their names written first

    width: ClassVar[int] = 520
    height: ClassVar[int] = 280
    plot: ClassVar[Box] = (52, 10, 502, 238)  # left, top, right, bottom

    def across(self, value: float) -> float:
        left, _, right, _ = self.plot
        return round(left + self.x.share(value) * (right - left), 1)

    def down(self, value: float) -> float:
        _, top, _, bottom = self.plot
        return round(bottom - self.y.share(value) * (bottom - top), 1)

    def path(self, line: Line) -> str:
        places = (f"{self.across(x):g},{self.down(y):g}" for x, y in line.points)
        return " ".join(dict.fromkeys(places))

    def names(self) -> list[tuple[str, float, float]]:
        """Each name that fits without covering a dot or a name, and its centre."""
        places = [(self.across(dot.x), self.down(dot.y)) for dot in self.dots]
        taken: list[Box] = [(x - 3, y - 3, x + 3, y + 3) for x, y in places]
        written = []
        for dot, (x, y) in zip(self.dots, places, strict=True):
            name = dot.name
            if len(name) > _LONGEST_NAME:
                name = f"{name[: _LONGEST_NAME - 1]}…"
            half, rise = len(name) * _LETTER_WIDTH / 2, _LINE_HEIGHT / 2
            sideways = [
                (side * (half + 8), up) for up in (0, -11, 11) for side in (1, -1)
            ]
            for right, lower in [*sideways, (0, -13), (0, 13)] if name else ():
                cx, cy = x + right, y + lower
                box = (cx - half, cy - rise, cx + half, cy + rise)
                inside = box[0] >= self.plot[0] and box[2] <= self.width and box[1] >= 0
                if inside and not any(_overlap(box, other) for other in taken):
                    taken.append(box)
                    written.append((name, round(cx, 1), round(cy, 1)))
                    break
        return written


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
