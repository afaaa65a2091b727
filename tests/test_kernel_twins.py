"""Every kernel agrees with its plain NumPy twin in `kernel_twins.py`."""

import re
from pathlib import Path

import numpy as np
import pytest
from kernel_twins import CHECKS, DTYPES, intercepted, kernels, runnable_kernels

from daskclust import _kernels

# Rows, features and points.
SHAPES = [(1, 1, 1), (2, 3, 2), (38, 4, 6), (65, 9, 7), (73, 8, 19), (151, 1, 5), (200, 17, 65), (593, 33, 13)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", CHECKS)
def test_a_kernel_matches_its_twin(name, dtype):
    for shape in SHAPES:
        CHECKS[name](dtype, *shape)


def test_every_kernel_has_a_twin():
    reached = set()

    def record(name, kernel, *arguments):
        reached.add(name)
        return kernel(*arguments)

    with intercepted(record):
        for check in CHECKS.values():
            check(np.float64, 9, 3, 2)
    assert reached == runnable_kernels(), "add a check to kernel_twins.py"


def test_every_kernel_is_found():
    sources = [path.read_text() for path in Path(_kernels.__file__).parent.rglob("*.py")]
    assert len(kernels()) == sum(len(re.findall(r"^\s*@kernel\b", source, re.MULTILINE)) for source in sources)
