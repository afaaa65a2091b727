"""Tables whose log says which files are live. Their folders also hold deleted rows, so they are refused."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from .._core.errors import DataError
from .location import Location


class _Log(NamedTuple):
    table: str
    folder: str
    entry: str  # a pattern for the name of one of its files
    reader: str


_PARTITIONS_SEARCHED = 8
_LOGS = (
    _Log("a Delta table", "_delta_log", ".", "the deltalake package or Spark"),
    _Log("an Iceberg table", "metadata", r"\.metadata\.json(\.gz)?$", "pyiceberg or Spark"),
    _Log("a Hudi table", ".hoodie", ".", "the hudi package or Spark"),
    _Log("the output of Spark Structured Streaming", "_spark_metadata", ".", "Spark"),
)


def refuse_tables_with_a_log(storage: Location, folders: Iterable[str], listed: Iterable[str] = ()) -> None:
    """Look for a log among some listed files, and in or above each of some folders."""
    if storage.is_http:
        return
    for path in listed:
        for log in _LOGS:
            table, found, entry = path.rpartition(f"/{log.folder}/")
            if found and re.search(log.entry, entry):
                raise _refusal(storage.at(table), log)

    def look(table: Location, log: _Log) -> None:
        try:
            entries = (table / log.folder).entries()
        except PermissionError:  # A user may be allowed to see nothing above the data.
            return
        if any(re.search(log.entry, entry) for entry in entries):
            raise _refusal(table, log)

    places = [(storage.at(table), log) for table in _possible_tables(storage, folders) for log in _LOGS]
    storage.map(lambda place: look(*place), places)


def _possible_tables(storage: Location, folders: Iterable[str]) -> list[str]:
    """Return the folders and all above them, but few hive partitions, which mostly lie inside a table."""
    folders = set(folders)
    if storage.is_local:
        folders |= set(map(os.path.realpath, folders))
    found: set[str] = set()
    for folder in map(storage.at, folders):
        while folder.path and folder.path not in found:
            found.add(folder.path)
            folder = folder.parent
    partitions = sorted(path for path in found if "=" in path.rpartition("/")[2])
    return sorted(found - set(partitions[_PARTITIONS_SEARCHED:]))


def _refusal(table: Location, log: _Log) -> DataError:
    return DataError(
        f"{table} is {log.table}, which daskclust does not read: its files may hold rows that its log has deleted or "
        f"never committed. Read the live rows with {log.reader}, and pass them as a table or save them as Parquet."
    )
