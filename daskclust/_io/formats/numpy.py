"""NumPy arrays, masked and memory-mapped ones included."""

from typing import Any

from ..arrays import plain_array
from ..source import Request, Source
from . import ObjectFormat, instance_of


def _open(array: Any, request: Request) -> Source:
    return plain_array(array, request, "the array")


FORMATS = [ObjectFormat(instance_of("numpy", "ndarray"), _open)]
