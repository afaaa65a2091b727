"""Nested values as one `.npz` file: arrays as themselves, and the rest as JSON. Nothing is pickled."""

import dataclasses
import hashlib
import io
import json
import zipfile
from typing import Any, TypeVar

import numpy as np

from .._kernels.jit import Array

DAMAGE = (ValueError, KeyError, AttributeError, TypeError, EOFError, zipfile.BadZipFile, IndexError)
T = TypeVar("T", bound=type)
_RECORDS: dict[str, type] = {}


def record(kind: T) -> T:
    """Let a named tuple or a dataclass be stored. Files know it by its name alone, wherever its code lies."""
    if _RECORDS.setdefault(kind.__name__, kind).__module__ != kind.__module__:
        raise TypeError(f"There is another record called {kind.__name__}.")
    return kind


def dumps(value: Any) -> bytes:
    arrays: list[Array] = []
    tree = json.dumps(_flatten(value, arrays, must_restore=True)).encode()
    buffer = io.BytesIO()
    np.savez(buffer, *arrays, tree=np.frombuffer(tree, np.uint8), allow_pickle=False)
    return buffer.getvalue()


def loads(data: bytes) -> Any:
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        return _restore(json.loads(arrays["tree"].tobytes()), arrays)


def digest(value: Any) -> str:
    """Return a hash of anything that `dumps` takes, and of functions, and dataclasses made of such things."""
    arrays: list[Array] = []
    hashed = hashlib.sha256(json.dumps(_flatten(value, arrays)).encode())
    for array in arrays:
        hashed.update(f"{array.dtype}{array.shape}".encode())
        hashed.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return hashed.hexdigest()


def _flatten(value: Any, arrays: list[Array], must_restore: bool = False) -> Any:
    def flat(item: Any) -> Any:
        return _flatten(item, arrays, must_restore)

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": flat(value.tolist())}
        arrays.append(value)
        return {"array": f"arr_{len(arrays) - 1}"}
    if isinstance(value, dict):
        return {"dict": {key: flat(item) for key, item in value.items()}}
    if isinstance(value, range):
        return {"range": [value.start, value.stop]}
    if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        name = type(value).__name__
        if must_restore and name not in _RECORDS:
            raise TypeError(f"{name} cannot be stored. Decorate it with `archive.record`.")
        fields = (
            value if isinstance(value, tuple) else [getattr(value, each.name) for each in dataclasses.fields(value)]
        )
        return {"record": name, "fields": [flat(field) for field in fields]}
    if callable(value) and not must_restore:
        return {"function": value.__name__}
    return {"tuple": [flat(item) for item in value]} if isinstance(value, tuple) else [flat(item) for item in value]


def _restore(tree: Any, arrays: Any) -> Any:
    match tree:
        case list():
            return [_restore(item, arrays) for item in tree]
        case {"array": name}:
            return arrays[name]
        case {"objects": items}:
            return np.array(_restore(items, arrays), object)
        case {"dict": items}:
            return {key: _restore(item, arrays) for key, item in items.items()}
        case {"tuple": items}:
            return tuple(_restore(items, arrays))
        case {"range": [start, stop]}:
            return range(start, stop)
        case {"record": name, "fields": items}:
            return _RECORDS[name](*_restore(items, arrays))
        case dict():
            raise ValueError("unknown kind of entry")
    return tree
