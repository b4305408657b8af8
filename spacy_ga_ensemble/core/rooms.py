"""Work arrays that are used again, since making them takes longer than a short text."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Room = TypeVar("Room")


class Rooms(Generic[Room]):
    """A room is out of the list while it is in use, so threads never share one."""

    def __init__(self) -> None:
        self._free: list[Room] = []

    def take(self, make: Callable[[], Room]) -> Room:
        try:
            return self._free.pop()
        except IndexError:
            return make()

    def give_back(self, room: Room) -> None:
        self._free.append(room)

    def __reduce__(self) -> tuple[Any, ...]:
        return Rooms, ()
