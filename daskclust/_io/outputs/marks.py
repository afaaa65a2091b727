"""How labels record the objects that they consist of, so that those and no others are ever replaced."""

import json
import re
from typing import Any

from ..._core.errors import listing
from ..location import Location

FORMAT = 2
PARQUET_MARK = "_daskclust.json"
ZARR_MARK = "daskclust"  # an attribute of the root
RUN_SUMMARY = "summary.json"

_PARQUET_PART = re.compile(r"labels-(\d{8})\.parquet")
_ZARR_OBJECT = re.compile(r"(?:(?P<array>.+?)/)??(zarr\.json|c(/\d+)*)")


def new_mark(is_of_run: bool, **contents: Any) -> dict[str, Any]:
    """`is_of_run` tells the labels that `daskclust fit` wrote with its model from any others."""
    return {"format": FORMAT, "of_run": is_of_run, **contents}


def parquet_part(number: int) -> str:
    return f"labels-{number:08d}.parquet"  # Padded, so that every reader sorts them alike.


def read_mark(folder: Location) -> dict[str, Any] | None:
    try:
        if text := folder.read(PARQUET_MARK):
            mark = json.loads(text)
        else:
            mark = json.loads(folder.read("zarr.json") or "{}")["attributes"][ZARR_MARK]
        return dict(mark) if mark["format"] <= FORMAT else None
    except (ValueError, KeyError, TypeError):
        return None


def recorded_labels(folder: Location, names: list[str]) -> list[str]:
    """Return `names`, the files in a folder, if they are labels that were written there and nothing else."""
    mark = read_mark(folder) if names else None
    if foreign := [name for name in names if mark is None or not _is_recorded(name, mark)]:
        raise FileExistsError(
            f"{folder} holds files that daskclust did not write: {listing(foreign, 3)}. Choose another path."
        )
    return names


def _is_recorded(name: str, mark: dict[str, Any]) -> bool:
    if "members" in mark:
        found = _ZARR_OBJECT.fullmatch(name)
        return bool(found and (found["array"] is None or found["array"] in mark["members"]))
    part = _PARQUET_PART.fullmatch(name)
    return name == PARQUET_MARK or bool(part and int(part[1]) < mark.get("parts", 10**8))  # Format 1 has no count.
