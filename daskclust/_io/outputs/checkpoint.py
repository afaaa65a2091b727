"""The folder of a checkpoint."""

from dataclasses import dataclass

from ..location import PRIVATE, Location, written_name


@dataclass(frozen=True)
class CheckpointFolder:
    """It holds sampled rows, so only its owner may read its files. It may hold other people's files too."""

    location: Location

    def __str__(self) -> str:
        return str(self.location)

    def names(self) -> list[str]:
        return self.location.entries()

    def read(self, name: str) -> bytes | None:
        return self.location.read(name)

    def write(self, name: str, data: bytes) -> None:
        self.location.write(name, data, PRIVATE)

    def delete(self, names: list[str]) -> None:
        self.location.delete([name for name in self.names() if written_name(name) in names])
