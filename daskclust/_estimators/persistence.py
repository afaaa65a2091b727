"""Model files: the class, its parameters and its fitted attributes, in an archive with a format version."""

import os
import zipfile
from typing import Any

import numpy as np

import daskclust

from .._core import archive
from .._core.errors import DataError
from .._io.location import PRIVATE, SHARED, Location
from .soundness import check_results

FORMAT = 1


def plain(value: Any) -> Any:
    """Return a parameter as something that can be stored."""
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    return value if value is None or isinstance(value, str | int | float | np.generic) else np.asarray(value)


def state(model: Any) -> dict[str, Any]:
    settings = {name: plain(value) for name, value in model.get_params().items()}
    if np.ndim(settings.get("init", "")) == 1:  # Starting labels belong to the training rows.
        settings["init"] = "auto"
    return {
        "format": FORMAT,
        "version": daskclust.__version__,
        "estimator": next(kind.__name__ for kind in type(model).__mro__ if kind.__name__ in daskclust.ESTIMATORS),
        "parameters": settings,
        "fitted": {name: value for name, value in vars(model).items() if name.endswith("_") and name[0] != "_"},
    }


def save(model: Any, path: Any, storage_options: dict[str, Any] | None = None) -> None:
    file = Location.of(path, storage_options)
    if file.exists() and file.fs.size(file.path) and not is_model(file):
        raise FileExistsError(f"{file} exists, and is not a daskclust model. Choose another path.")
    file.parent.write(file.name, archive.dumps(state(model)), PRIVATE if _holds_rows(model) else SHARED)


def _holds_rows(model: Any) -> bool:
    """Medoids are rows. So are a tree's leaves, a stream's microclusters and the centre of one row, or they may be."""
    keeps_rows = any(hasattr(model, name) for name in ("medoid_indices_", "anchors_", "stream_"))
    return keeps_rows or bool((model.cluster_sizes_ == 1).any())


def is_model(file: Location) -> bool:
    if not file.is_file():
        return False
    try:
        with file.fs.open(file.path, "rb") as opened:
            return "tree.npy" in zipfile.ZipFile(opened).namelist()
    except zipfile.BadZipFile:
        return False


def load(path: str | os.PathLike[str] | Location, storage_options: dict[str, Any] | None = None) -> Any:
    """Read a model that `save` wrote. No code in the file is run."""
    file = Location.of(path, storage_options)
    if not file.exists():
        raise FileNotFoundError(f"{file} does not exist.")
    if not is_model(file):
        raise DataError(f"{file} is not a daskclust model, or it is truncated.")
    try:
        return _restored(archive.loads(file.parent.read(file.name) or b""), file)
    except DataError:
        raise
    except archive.DAMAGE as error:
        raise DataError(f"{file} is damaged, or is not a daskclust model: {error}.") from None


def _restored(stored: dict[str, Any], file: Location) -> Any:
    name, settings = stored["estimator"], stored["parameters"]
    if stored["format"] > FORMAT or name not in daskclust.ESTIMATORS:
        raise DataError(
            f"{file} was saved by daskclust {stored['version']}, which is newer than this one. Upgrade to read it."
        )
    fitted = {name: value for name, value in stored["fitted"].items() if name.endswith("_") and name[0] != "_"}
    check_results(name, fitted, settings.get("metric") == "precomputed")
    model = getattr(daskclust, name)(**settings)
    vars(model).update(fitted)
    return model
