"""Checking that the results in a model file fit together. A kernel trusts the shapes that it is given."""

from typing import Any

import numpy as np

# The shapes that each array may have: in k clusters, d features and l leaves, or with no features at all (0).
_SHAPES = {
    "cluster_sizes_": ("k",),
    "cluster_centers_": ("kd", "k0"),
    "scaled_centers_": ("kd", "k0"),
    "scale_offset_": ("d",),
    "scale_factor_": ("d",),
    "feature_names_in_": ("d",),
    "medoid_indices_": ("k",),
    "weights_": ("k",),
    "log_constants_": ("k",),
    "whitening_": ("kd", "kdd"),
    "scaled_covariances_": ("kd", "kdd"),
    "leaf_labels_": ("l",),
    "leaf_sizes_": ("l",),
    "leaf_scatter_": ("l",),
    "leaf_means_": ("ld", "l0"),
    "anchors_": ("ld", "l"),
}
_OPTIONAL = ("scale_offset_", "scale_factor_")


def check_results(fitted: dict[str, Any], has_features: bool) -> None:
    """Raise `ValueError`, with the first result that is not finite, or is of the wrong shape."""
    k, d = len(fitted["cluster_sizes_"]), fitted["n_features_in_"]
    sizes = {"k": k, "d": d, "l": len(fitted.get("leaf_labels_", ())), "0": None if has_features else 0}
    for name in _SHAPES.keys() & fitted.keys():
        array = fitted[name]
        if array is None and name in _OPTIONAL:
            continue
        shapes = [tuple(sizes[letter] for letter in letters) for letters in _SHAPES[name]]
        if not isinstance(array, np.ndarray) or array.shape not in shapes or not k:
            raise ValueError(f"its {name} has shape {np.shape(array)}, with {k} clusters of {d} features")
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"its {name} is not finite")
    if not np.isin(fitted.get("leaf_labels_", 0), range(k)).all():
        raise ValueError("its leaf_labels_ name clusters that it does not have")
