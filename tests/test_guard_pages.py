"""No kernel reads or writes outside the arrays that it is given.

The checks of `kernel_twins.py` are run again, and each kernel is also called on copies of its arrays that touch an
inaccessible page: once after their last byte, and once before their first. An overrun is then a segmentation fault.
So the checks run in a child process, which is this file as a script, and which prints each call before it makes it.
"""

import ctypes
import itertools
import mmap
import signal
import subprocess
import sys

import numpy as np
import pytest
from kernel_twins import CHECKS, DTYPES, intercepted, runnable_kernels, tile_width

from daskclust._kernels import rows

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")

SIDES = ("end", "start")
ROOM = 1 << 21  # Bytes between two guards: whole pages, and more than any array here.
PROT_NONE = 0


def shapes(dtype):
    """Yield (rows, features, points) around every width at which a kernel changes its way of loading."""
    w = tile_width(dtype)
    # Rows are loaded in place once an octet of rows follows their tile. A mixture wants two, after up to 512 rows.
    counts = [1, 3, 4, 8, 9, w - 1, w, w + 1, w + 7, w + 8, w + 9, 2 * w + 8]
    points = itertools.cycle([1, 2, 5, 6, 7, 19, 64])
    for n, d in itertools.product(counts, [1, 2, 3, 4, 5, 7, 8, 9, 17]):
        yield n, d, next(points)
    for n, d in itertools.product([w, w + 8], [15, 16, 33, 65]):
        yield n, d, 19
    for n in (512 + 8, 512 + 15, 512 + 16):
        yield n, 1, 2


class Guards:
    """Regions of memory, each between two inaccessible pages."""

    def __init__(self):
        self._mprotect = ctypes.CDLL(None, use_errno=True).mprotect
        self._mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
        self._regions = []

    def _region(self, number):
        if number == len(self._regions):
            region = np.frombuffer(mmap.mmap(-1, ROOM + 2 * mmap.PAGESIZE), np.uint8)
            for offset in (0, mmap.PAGESIZE + ROOM):
                if self._mprotect(region.ctypes.data + offset, mmap.PAGESIZE, PROT_NONE):
                    raise OSError(ctypes.get_errno(), "mprotect failed")
            self._regions.append(region)
        return self._regions[number]

    def copy(self, value, side, numbers=None):
        """Copy an array, or those in a tuple, against a guard. The next call takes the memory back."""
        numbers = numbers or itertools.count()
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(self.copy(field, side, numbers) for field in value)
        if not isinstance(value, np.ndarray):
            return value
        assert value.flags.c_contiguous and value.nbytes <= ROOM
        offset = mmap.PAGESIZE + (ROOM - value.nbytes if side == "end" else 0)
        copy = np.ndarray(value.shape, value.dtype, self._region(next(numbers)), offset)
        copy[...] = value
        copy.flags.writeable = value.flags.writeable
        return copy


def run_every_check():
    guards, column_guards = Guards(), Guards()

    def call(name, kernel, *arguments):
        for side in SIDES:
            print(f"{name} with a guard at the {side}, in {case}", flush=True)
            copies = guards.copy(arguments, side)
            if name == "interleave._interleave":  # Its columns are given by address.
                addresses, out = copies
                held = (
                    np.frombuffer(ctypes.string_at(int(at), len(out) * out.itemsize), out.dtype) for at in addresses
                )
                addresses[:] = [column.ctypes.data for column in column_guards.copy(tuple(held), side)]
            kernel(*copies)
        return kernel(*arguments)

    with intercepted(call):
        for (name, check), dtype in itertools.product(CHECKS.items(), DTYPES):
            for shape in shapes(dtype):
                case = f"{name}(np.{dtype.__name__}, *{shape})"
                check(dtype, *shape)


def overrun(side):
    """Give a kernel rows that reach one value past the guarded array."""
    values = Guards().copy(np.ones((3, 8)), side)
    print(rows.normalize(values).shape, flush=True)
    flat = values.ravel()
    # A view of the array's first two values, with a stride that makes the second lie one value before the first.
    start = flat[1:] if side == "end" else np.lib.stride_tricks.as_strided(flat, [2], [-flat.itemsize])[1:]
    rows.normalize(np.lib.stride_tricks.as_strided(start, values.shape, values.strides))


def in_a_child(*arguments):
    return subprocess.run([sys.executable, __file__, *arguments], capture_output=True, text=True)


def test_kernels_stay_inside_their_arrays():
    done = in_a_child()
    calls = done.stdout.splitlines()
    assert done.returncode == 0, f"exit status {done.returncode} after {calls[-1:]}\n{done.stderr[-3000:]}"
    assert {call.split()[0] for call in calls} == runnable_kernels()


@pytest.mark.parametrize("side", SIDES)
def test_the_guard_stops_an_overrun_of_one_value(side):
    done = in_a_child(side)
    assert done.stdout == "(3, 8)\n", done.stderr
    assert -done.returncode in (signal.SIGSEGV, signal.SIGBUS)


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.argv[1:]:
        overrun(sys.argv[1])
    else:
        run_every_check()
