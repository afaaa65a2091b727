"""Entries that many docstrings share. In a `documented` docstring, a line `$name` stands for the entry of that name."""

import re
import textwrap
from typing import TypeVar

T = TypeVar("T")

_OUTPUT = """
    It is a NumPy array for NumPy, pandas and Arrow input, and a lazy Dask array for paths, Zarr and Dask arrays.
    xarray input gives a `DataArray`, and a Dask DataFrame a Series or frame on its index. For a cube, the row
    dimensions take the place of n_samples."""

_ENTRIES = {
    "output": textwrap.dedent(_OUTPUT),
    "X": """
X : Dataset, path or array-like of shape (n_samples, n_features)
    A `Dataset`, or anything that `daskclust.open` takes.""",
    "new_X": """
X : Dataset, path or array-like of shape (n_samples, n_features)
    Data with the model's features, which are matched by name where both have names. It may be a `Dataset`, or
    anything that `daskclust.open` takes.""",
    "y": """
y : object, default=None
    Ignored.""",
    "sample_weight": """
sample_weight : array-like of shape (n_samples,) or str, default=None
    A finite weight of at least 0 for each row, lazy or not, or the name of a column. None gives every row 1.""",
    "checkpoint": """
checkpoint : str, path or fsspec mapper, default=None
    A folder or URL for the result of each pass. The same call, made again, resumes from there.""",
    "storage_options": """
storage_options : dict, default=None
    Passed to fsspec for `path`.""",
    "scale": """
scale : {"standard", "minmax"} or None, default=None
    Scale each feature to mean 0 and variance 1, or to the range 0 to 1. The model keeps the scaling, and applies
    it to new data.""",
    "random_state": """
random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=None
    The seed. An int gives the same result on every scheduler. A generator is advanced, and None draws a new seed.""",
    "metric": """
metric : str, default="euclidean"
    "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine" or "precomputed". With
    "precomputed", `X` is a square matrix of distances in memory, and `predict` takes distances to the fitted rows.""",
    "p": """
p : float, default=2
    The order of the Minkowski distance, at least 1. Other metrics do not use it.""",
    "fitted": """
labels_ : array of shape (n_samples,)
    The cluster of each fitted row, or -1 where it was skipped. It is the kind of array that `predict` returns,
    so it is lazy unless the data was in memory. It is neither saved nor pickled.
cluster_sizes_ : ndarray of shape (n_clusters,)
    The number of rows in each cluster, or their total weight if rows have weights.
n_passes_ : int
    The number of reads of the data.
n_rows_skipped_ : int
    The number of rows left out because a feature was missing or, under cosine, because all were 0.
seed_ : int
    The seed that was used. As `random_state`, it repeats the fit.
n_features_in_ : int
    The number of features.
feature_names_in_ : ndarray of shape (n_features,)
    The names of the features. Only for data that has names.
columns_in_ : list of str
    The columns, variables or bands that hold the features. A list column holds many. Only for data that has names.
scaled_centers_ : ndarray of shape (n_clusters, n_features)
    The centres in scaled units, which are `(X - scale_offset_) * scale_factor_`.
scale_offset_ : ndarray of shape (n_features,) or None
    Each feature's mean or minimum. None without `scale`.
scale_factor_ : ndarray of shape (n_features,) or None
    1 over each feature's standard deviation or range, or 1 if it is constant. None without `scale`.
model_ : FittedModel
    The whole fit as one frozen value. Predictions and saved files come from it, so assigning to the other
    attributes does not change them.""",
    "model": """
model : Estimator
    A fitted estimator.""",
    "estimator": """
estimator : Estimator
    One of daskclust's estimators. Copies of it are fitted, so its `init` must not be an array.""",
    "labels": """
labels : array-like of shape (n_samples,), str or Estimator
    The cluster of each row, lazy or not; the name of a column; or a fitted model. With a model, distances are in
    its scaled units. Rows labelled -1, and rows with missing features, are left out.""",
    "index_metric": """
metric : str, default=None
    Any metric of `KMedoids`. None means Euclidean, unless `labels` is a model with a cosine or precomputed metric.""",
    "index_seed": """
random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=0
    The seed for the samples behind an estimate.""",
    "two_labellings": """
truth : array-like of shape (n_samples,), default=None
    The class of each row, as numbers or text, lazy or not. Rows with a null class are left out.
labels : array-like of shape (n_samples,) or Estimator, default=None
    The cluster of each row, or a fitted model for its `labels_`. Rows labelled -1 are left out.
table : array-like of shape (n_classes, n_clusters), default=None
    Counts of rows, in place of `truth` and `labels`.""",
    "ax": """
ax : matplotlib.axes.Axes, default=None
    The axes to draw on. None makes a new figure.""",
    "axes": """
matplotlib.axes.Axes
    The axes that were drawn on.""",
}


def documented(target: T) -> T:
    """Put the shared entries into the docstring of a function or class."""
    if target.__doc__:  # `python -OO` drops docstrings.
        target.__doc__ = re.sub(
            r"(?m)^( *)\$(\w+)$", lambda line: textwrap.indent(_ENTRIES[line[2]].strip(), line[1]), target.__doc__
        )
    return target
