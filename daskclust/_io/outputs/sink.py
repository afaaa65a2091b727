"""Where the labels of each part go. A part has its own stored objects, which one task writes whole or not at all."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._kernels.jit import Array
from ..location import Location
from ..source import Region


class Kept(NamedTuple):
    """What is written beside the labels of a table."""

    columns: list[str]
    row_key: bool = False  # whether `file` and `row` say where each row is in the input


@dataclass(frozen=True, eq=False)
class Sink(ABC):
    folder: Location

    @abstractmethod
    def objects(self, number: int) -> list[str]:
        """Name the objects that hold a part."""

    @abstractmethod
    def store(self, number: int, region: Region | None, results: dict[str, Array], kept: list[dict[str, Any]]) -> None:
        """Write a part: its results by name, and the kept columns of each of its blocks."""
