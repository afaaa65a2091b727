"""Checks of parameters. Each names the parameter, what it may be, and what it was."""

import math
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from .._core.errors import listing
from .._core.metric import Metric, MetricName, metric_named
from .._kernels.jit import Array

Seed = int | np.random.Generator | np.random.RandomState | None


def whole(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if int(value) > most:
        raise ValueError(f"{name} is {value:,}, and the limit is {most:,}.")
    return int(value)


def number(name: str, value: Any, least: float = 0, most: float = math.inf, exclusive: bool = False) -> float:
    valid = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not valid or not least <= value <= most or (exclusive and value == least):
        span = f"{'above' if exclusive else 'of at least'} {least}" + (
            f" and at most {most}" if most < math.inf else ""
        )
        raise ValueError(f"{name} must be a number {span}, not {value!r}.")
    return float(value)


def choice(name: str, value: Any, options: Any) -> None:
    """`options` is a collection, or a `Literal` type."""
    options = get_args(options) or options
    if not isinstance(value, str | None) or value not in options:
        raise ValueError(f"{name} must be one of {listing(options, 30)}, not {value!r}.")


def centres(init: Any, k: int, n_features: int) -> Array:
    try:
        array = np.array(init, np.float64, order="C")
    except (TypeError, ValueError):
        raise ValueError(
            f"init must be the name of a method or an array of centres, not {type(init).__name__}."
        ) from None
    if array.shape != (k, n_features):
        raise ValueError(f"init has shape {array.shape}, but {k} centres of {n_features} features are needed.")
    if not np.isfinite(array).all():
        raise ValueError("init holds NaN or infinity.")
    return array


def seed_of(random_state: Any) -> int:
    """Return an integer seed. A generator is advanced, and None draws a fresh one."""
    if random_state is None or isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes((random_state or np.random.default_rng()).bytes(4), "little")
    return whole("random_state", random_state, 0)


def metric(name: Any, p: Any = 2) -> Metric:
    choice("metric", name, MetricName)
    return metric_named(name, p if p == np.inf else number("p", p, 1))


def named(*values: Any) -> list[str]:
    """Return those of the weights, labels or classes that are given as the name of a column."""
    return list(dict.fromkeys(value for value in values if isinstance(value, str)))


def storable(settings: dict[str, Any]) -> dict[str, Any]:
    """Return parameters as values that can be stored, and that nobody else can change."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.random.Generator | np.random.RandomState):
            return None
        return value if value is None or isinstance(value, str | int | float | np.generic) else np.array(value)

    return {name: plain(value) for name, value in settings.items()}
