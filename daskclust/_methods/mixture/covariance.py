"""The M-steps of the 14 covariance models (Celeux and Govaert, 1995).

A covariance is volume x frame x shape x frame'. A model's three letters say whether its volume, shape and frame are
Equal across components, Variable, or the Identity. Given the frames, one rule gives the volumes and shapes.
"""

from typing import Literal, NamedTuple, get_args

import numpy as np

from ..._core.archive import record
from ..._kernels.jit import Array
from ..._kernels.rotation import rotate

Model = Literal["EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"]
CovarianceType = Literal["spherical", "diag", "tied", "full", "E", "V", Model]
MODELS = get_args(Model)
ALIASES = {"spherical": "VII", "diag": "VVI", "tied": "EEE", "full": "VVV", "E": "EII", "V": "VII"}
_MOST_ROUNDS = 200


@record
class Covariances(NamedTuple):
    values: Array  # (k, d) variances if the frame is the identity, and otherwise (k, d, d)
    # Where the next step's inner iteration starts, so that it cannot undo this one.
    volumes: Array | None = None
    frame: Array | None = None


def is_diagonal(model: str) -> bool:
    return model[2] == "I"


def count_parameters(model: str, k: int, d: int) -> int:
    """Return the number of free parameters of a mixture: weights, means and covariances."""
    copies = [{"I": 0, "E": 1, "V": k}[letter] for letter in model]
    return k - 1 + k * d + copies[0] + copies[1] * (d - 1) + copies[2] * (d * (d - 1) // 2)


def estimate(model: str, weights: Array, scatter: Array, last: Covariances | None, tol: float) -> Covariances:
    """Return the likeliest covariances, given each component's weight and scatter about its mean."""
    volumes = None if last is None else last.volumes
    if is_diagonal(model) or model[1:] in ("EE", "VV"):
        # Whole matrices can stand for shape and frame together when those are both equal or both free.
        return _rule(model, weights, scatter, volumes, tol)
    if model[2] == "V":
        spreads, frames = np.linalg.eigh(scatter)
        values, volumes, _ = _rule(model, weights, spreads, volumes, tol)
        return Covariances((frames * values[:, None]) @ frames.mT, volumes)
    frame = np.linalg.eigh(scatter.sum(axis=0))[1] if last is None or last.frame is None else last.frame
    frame, cost = np.array(frame, order="C"), np.inf
    turned = frame.T @ scatter @ frame
    for _ in range(_MOST_ROUNDS):
        spreads = np.diagonal(turned, axis1=1, axis2=2)
        values = _rule(model, weights, spreads, None, tol).values
        before, cost = cost, weights @ np.log(values).sum(axis=1) + (spreads / values).sum()
        if not before - cost > tol * weights.sum():
            break
        rotate(turned, 1 / values, frame)
    return Covariances((frame * values[:, None]) @ frame.T, None, frame)


def _rule(model: str, weights: Array, spreads: Array, volumes: Array | None, tol: float) -> Covariances:
    """Apply a model's volume and shape to scatters that are diagonals (k, d) or matrices (k, d, d)."""
    d, n = spreads.shape[1], weights.sum()

    def each(numbers: Array) -> Array:
        return numbers.reshape(-1, *[1] * (spreads.ndim - 1))

    match model[:2]:
        case "EI":
            return Covariances(np.full(spreads.shape, spreads.sum() / (n * d)))
        case "VI":
            return Covariances((spreads.mean(axis=1) / weights)[:, None].repeat(d, axis=1))
        case "EE":
            return Covariances((spreads.sum(axis=0) / n)[None].repeat(len(weights), axis=0))
        case "VV":
            return Covariances(spreads / each(weights))
        case "EV":
            sizes = _size(spreads)
            return Covariances(spreads * each(sizes.sum() / (n * sizes)))
    # Variable volumes and one shape: each is explicit given the other.
    flat, cost = spreads.reshape(len(weights), -1), np.inf
    volumes = np.ones(len(weights)) if volumes is None else volumes
    for _ in range(_MOST_ROUNDS):
        shape = ((1 / volumes) @ flat).reshape(spreads.shape[1:])
        shape /= _size(shape[None])[0]
        volumes = flat @ (1 / shape if shape.ndim == 1 else np.linalg.inv(shape).ravel()) / (d * weights)
        before, cost = cost, d * weights @ np.log(volumes)
        if not before - cost > tol * n:
            break
    return Covariances(each(volumes) * shape, volumes)


def _size(spreads: Array) -> Array:
    """Return det^(1/d) of each diagonal or matrix."""
    logs = np.log(spreads).sum(axis=1) if spreads.ndim == 2 else np.linalg.slogdet(spreads)[1]
    return np.exp(logs / spreads.shape[1])
