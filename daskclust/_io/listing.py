"""Finding the data files at a path, in a folder or behind a pattern: each of them once, and nothing else."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from dask.utils import natural_sort_key

from .._core.errors import DataError
from .formats import FileFormat, Files
from .location import Location, Stamp
from .registry import formats
from .retries import with_retries
from .snapshot import Snapshot
from .table_logs import refuse_tables_with_a_log

_WILDCARD = re.compile(r"[*?\[]")
_COMPRESSION = re.compile(r"\.(gz|gzip|bz2|zst|zstd|lz4|br|brotli|snappy)$")
# Copies, unfinished transfers and checksums. Some of them start as a data file does.
_LEFTOVER = re.compile(
    r"(\.(bak|backup|copy|old|orig|save|swp|tmp|temp|part|partial|crdownload|download|inprogress|_copying_"
    r"|crc|md5|sha1|sha256|sha512)|~|\$folder\$)$"
)
_ZARR_METADATA = ("/zarr.json", "/.zarray", "/.zgroup")
_SIGNATURE_BYTES = 16


def data_files(locations: list[Location]) -> tuple[FileFormat, Files]:
    """Return the format of the files at some paths, folders or patterns, and those files."""
    first = locations[0]
    if stranger := next((each for each in locations if type(each.fs) is not type(first.fs)), None):
        raise DataError(f"{first} and {stranger} are on different kinds of storage. Keep the files of a list together.")
    found = first.map(_files_at, locations)
    file_format = found[0][0]
    for other_format, files in found:
        if other_format.open is not file_format.open:
            raise DataError(f"{first} is {file_format.name}, and {files.title} is {other_format.name}. Give only one.")
    if len(found) == 1:
        return found[0]
    stamps = {path: stamp for _, files in found for path, stamp in files.snapshot.stamps.items()}
    refuse_tables_with_a_log(first, {path.rpartition("/")[0] for path in stamps})
    origins = [origin for _, files in found for origin in files.origins]
    base = _common_folder([first.at(path).path_without_query for path in stamps])
    return file_format, Files(f"{first} and {len(found) - 1} more", origins, Snapshot(first, stamps), base, False)


def _files_at(location: Location) -> tuple[FileFormat, Files]:
    if location.is_file():
        return _one_file(location)
    if location.exists():
        base, listed = location, location.files()
        refuse_tables_with_a_log(location, [location.path], listed)
    elif _WILDCARD.search(location.path) and not location.is_http:
        base, listed = location.at(_WILDCARD.split(location.path)[0]).parent, _matches(location)
        refuse_tables_with_a_log(location, {path.rpartition("/")[0] for path in listed}, listed)
    else:
        raise FileNotFoundError(f"{location} does not exist.")
    file_format, paths = _choose(location, _candidates(base, listed), listed)
    # An output must neither match a pattern, nor replace what it matched.
    origins = [location] if base is location else [location, *map(location.at, paths)]
    snapshot = (Snapshot.of_folder(base, listed) if base is location else Snapshot(base, listed)).only(paths)
    return file_format, Files(str(location), origins, snapshot, base.path, base is location)


def _common_folder(paths: list[str]) -> str:
    return os.path.commonprefix(paths).rpartition("/")[0]  # noqa: RUF071 (commonpath would spoil "http://")


def _one_file(file: Location) -> tuple[FileFormat, Files]:
    snapshot = Snapshot.of(file)
    file_format = _by_name(file.name) or _by_signature(file)
    if file_format is None:
        raise DataError(
            f"{file} is in no format that daskclust reads: Zarr, Parquet, `.npy`, or CSV named .csv, .tsv or .txt."
        )
    return file_format, Files(str(file), [file], snapshot, _common_folder([file.path_without_query]), True)


def _matches(pattern: Location) -> dict[str, Stamp]:
    pattern.fs.invalidate_cache()
    matched = with_retries(lambda: pattern.fs.glob(pattern.path, detail=True), pattern.unreadable)
    found: dict[str, Stamp] = {}
    for path, details in matched.items():
        if pattern.is_local or details["type"] == "directory" or not details["size"]:
            found |= Snapshot.of(pattern.at(path)).stamps
        else:
            found[path] = Stamp.of(details)
    return found


def _candidates(base: Location, listed: dict[str, Stamp]) -> list[str]:
    """Return the files that might hold data, in natural order."""
    folders = {path.rpartition("/")[0] for path in listed}
    stores = tuple(path.rpartition("/")[0] + "/" for path in listed if path.endswith(_ZARR_METADATA))

    def is_hidden(path: str) -> bool:
        names = path.removeprefix(base.path).split("/")
        return any(name.startswith((".", "_")) and "=" not in name for name in names)

    def stands_for_a_folder(path: str) -> bool:
        return not listed[path].size and any((folder + "/").startswith(path + "/") for folder in folders)

    paths = [
        path
        for path in listed
        if not (is_hidden(path) or _LEFTOVER.search(path.lower()) or path.startswith(stores))
        and not stands_for_a_folder(path)
    ]
    return sorted(_without_aliases(paths) if base.is_local else paths, key=natural_sort_key)


def _without_aliases(paths: list[str]) -> list[str]:
    """Leave out links, such as `latest`, to files that are listed under their own names."""
    real = {path: Path(path).resolve() for path in paths}
    root = Path(_common_folder(paths))
    real_root = root.resolve()
    own = {real[path]: path for path in paths if real[path] == real_root / Path(path).relative_to(root)}
    return [path for path in paths if own.get(real[path], path) == path]


def _choose(location: Location, paths: list[str], listed: dict[str, Stamp]) -> tuple[FileFormat, list[str]]:
    """Return the first format of which there are files, and those files."""
    kinds = {path: _by_name(path.rpartition("/")[2]) for path in paths}
    unnamed = [path for path in paths if kinds[path] is None and listed[path].size]
    kinds |= zip(unnamed, location.map(lambda path: _by_signature(location.at(path)), unnamed))
    # A damaged 000001_0 must fail to be read, and not be passed over as a README is.
    namesakes = {_without_numbers(path): kinds[path] for path in unnamed if kinds[path]}
    kinds |= {path: namesakes.get(_without_numbers(path)) for path in unnamed if kinds[path] is None}
    for file_format in _file_formats():
        if chosen := [path for path in paths if kinds[path] is file_format]:
            _refuse_possible_copies(location, chosen, set(unnamed))
            if file_format.name == "CSV":
                _refuse_possible_notes(location, kinds, listed)
            return file_format, chosen
    raise FileNotFoundError(f"Found no Zarr store, and no Parquet or CSV file, at {location}.")


def _refuse_possible_copies(location: Location, chosen: Iterable[str], unnamed: set[str]) -> None:
    paths = set(chosen)
    folders = {path.rpartition("/")[0] for path in paths}
    original_folders = {folder: "/".join(_LEFTOVER.sub("", each) for each in folder.split("/")) for folder in folders}
    for path in sorted(paths):
        folder, _, name = path.rpartition("/")
        shortened = {f"{folder}/{name[: mark.start()]}": mark[0] for mark in re.finditer(r"[\W_]", name)}
        # Hive's 000000_0_copy_1 holds other rows than 000000_0 does.
        originals = [each for each, mark in shortened.items() if mark == "." or each not in unnamed]
        originals.append(f"{original_folders[folder]}/{name}")
        for original in paths.intersection(originals) - {path}:
            raise DataError(
                f"{location.at(path)} may be a copy of {location.at(original)}. "
                "Move it away, or give a list of the files that hold the data."
            )


def _refuse_possible_notes(location: Location, kinds: dict[str, FileFormat | None], listed: dict[str, Stamp]) -> None:
    """A little CSV beside rasters or arrays may be a list of them, and not the data."""
    sizes: Counter[str] = Counter()
    for path, kind in kinds.items():
        if kind:
            sizes[kind.name] += listed[path].size
    if (largest := max(sizes, key=sizes.__getitem__)) != "CSV":
        raise DataError(f"{location} holds both CSV and {largest}. Give the files that hold the data, or a pattern.")


def _without_numbers(path: str) -> str:
    return re.sub(r"\d+", "0", path.rpartition("/")[2])


def _by_name(name: str) -> FileFormat | None:
    name = _COMPRESSION.sub("", name.lower())
    return next((each for each in _file_formats() if name.endswith(each.suffixes)), None)


def _by_signature(file: Location) -> FileFormat | None:
    start = with_retries(lambda: file.fs.cat_file(file.path, 0, _SIGNATURE_BYTES), file.unreadable)
    return next((each for each in _file_formats() if start.startswith(each.signatures)), None)


@cache
def _file_formats() -> tuple[FileFormat, ...]:
    return tuple(formats(FileFormat))
