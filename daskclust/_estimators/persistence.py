"""Model files: the class, its parameters and its fitted attributes, in an archive with a format version."""

import os
import zipfile
from typing import TYPE_CHECKING, Any

import daskclust

from .._core import archive
from .._core.errors import DataError
from .._io.location import PRIVATE, SHARED, Location
from .docstrings import documented
from .fitted import fitted_model
from .soundness import check_results

if TYPE_CHECKING:
    from .base import Estimator

FORMAT = 1


def save(estimator: Any, path: Any, storage_options: dict[str, Any] | None = None) -> None:
    file, model = Location.of(path, storage_options), fitted_model(estimator)
    if file.exists() and file.fs.size(file.path) and not is_model(file):
        raise FileExistsError(f"{file} exists, and is not a daskclust model. Choose another path.")
    name = next(kind.__name__ for kind in type(estimator).__mro__ if kind.__name__ in daskclust.ESTIMATORS)
    stored = {"format": FORMAT, "version": daskclust.__version__, "estimator": name, "parameters": model.parameters}
    # Medoids are rows. So are a tree's leaves, a stream's microclusters and the centre of one row, or they may be.
    holds_rows = {
        "medoid_indices_",
        "anchors_",
        "stream_",
    } & model.attributes.keys() or 1 in model.results.cluster_sizes
    file.parent.write(
        file.name, archive.dumps(stored | {"fitted": model.attributes}), PRIVATE if holds_rows else SHARED
    )


def is_model(file: Location) -> bool:
    if not file.is_file():
        return False
    try:
        with file.fs.open(file.path, "rb") as opened:
            return "tree.npy" in zipfile.ZipFile(opened).namelist()
    except zipfile.BadZipFile:
        return False


@documented
def load(path: str | os.PathLike[str] | Location, storage_options: dict[str, Any] | None = None) -> "Estimator[Any]":
    """Read a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
        A file or URL.
    $storage_options

    Returns
    -------
    Estimator
        A fitted estimator of the class that was saved, without `labels_`.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    DataError
        If the file is not a model, is damaged, or needs a newer daskclust.

    Examples
    --------
    >>> import daskclust as dc
    >>> dc.KMeans(2, random_state=0).fit([[0], [1], [8], [9]]).save("model.npz")
    >>> dc.load("model.npz").predict([[2], [7]]).tolist()
    [0, 1]
    """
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
    estimator = getattr(daskclust, name)(**settings)
    check_results(stored["fitted"], estimator._metric.has_features)
    estimator._restore(stored["fitted"])
    return estimator
