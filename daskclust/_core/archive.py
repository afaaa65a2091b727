"""Nested values as one `.npz` file: arrays as themselves, and the rest as JSON. Nothing is pickled."""

import dataclasses
import hashlib
import importlib
import io
import json
import zipfile
from typing import Any

import numpy as np

from .._kernels.jit import Array

DAMAGE = (ValueError, KeyError, AttributeError, ImportError, TypeError, EOFError, zipfile.BadZipFile, IndexError)
_RECORD_HOMES = ("daskclust._core.", "daskclust._statistics.", "daskclust._transforms.", "daskclust._methods.")


def dumps(value: Any) -> bytes:
    arrays: list[Array] = []
    tree = json.dumps(_flatten(value, arrays)).encode()
    buffer = io.BytesIO()
    np.savez(buffer, *arrays, tree=np.frombuffer(tree, np.uint8), allow_pickle=False)
    return buffer.getvalue()


def loads(data: bytes) -> Any:
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        return _restore(json.loads(arrays["tree"].tobytes()), arrays)


def digest(value: Any) -> str:
    """Return a hash of anything that `dumps` takes, and of dataclasses made of such things."""
    arrays: list[Array] = []
    hashed = hashlib.sha256(json.dumps(_flatten(value, arrays)).encode())
    for array in arrays:
        hashed.update(f"{array.dtype}{array.shape}".encode())
        hashed.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return hashed.hexdigest()


def _flatten(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": _flatten(value.tolist(), arrays)}
        arrays.append(value)
        return {"array": f"arr_{len(arrays) - 1}"}
    if isinstance(value, dict):
        return {"dict": {key: _flatten(item, arrays) for key, item in value.items()}}
    if dataclasses.is_dataclass(value):
        fields = [getattr(value, field.name) for field in dataclasses.fields(value) if field.init]
        return {"dataclass": type(value).__name__, "fields": _flatten(fields, arrays)}
    items = [_flatten(item, arrays) for item in value]
    if hasattr(value, "_fields"):
        return {"record": [type(value).__module__, type(value).__name__], "fields": items}
    return {"tuple": items} if isinstance(value, tuple) else items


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
        case {"record": [module, name], "fields": items} if module.startswith(_RECORD_HOMES):
            kind = getattr(importlib.import_module(module), name)
            if not issubclass(kind, tuple):
                raise ValueError("unknown kind of record")
            return kind._make(_restore(items, arrays))
        case dict():
            raise ValueError("unknown kind of entry")
    return tree
