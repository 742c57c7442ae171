"""Whether repeating a call keeps memory. `make leaks` repeats each 100,000 times."""

import ctypes
import gc
import os
import platform
import sys

import numpy as np
import pytest

CALLS = int(os.environ.get("FASTREG_LEAK_CALLS", 160))
ROUNDS = 4
NOISE = 1000, 20  # bytes, objects: less than 40 calls would leak in the smallest allocations


class _Mallinfo(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_uint * 10),)


def _held():
    """The bytes that malloc has handed out, and the number of Python's small objects."""
    gc.collect()
    (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = _Mallinfo
    counts = mallinfo().counts
    mapped, in_use = counts[4], counts[7]
    return mapped + in_use, sys.getallocatedblocks()


def assert_no_leak(call):
    """A cache grows in some rounds, but a leak in all of them."""
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("only glibc's malloc is asked what it holds")
    held = np.zeros((ROUNDS + 1, 2), int)
    call()
    gc.freeze()  # or each collection would walk every imported library
    try:
        held[0] = _held()
        for finished in range(1, ROUNDS + 1):
            for _ in range(CALLS // ROUNDS):
                call()
            held[finished] = _held()
    finally:
        gc.unfreeze()
    growth = np.diff(held, axis=0)
    assert (growth.min(axis=0) < NOISE).all(), f"bytes and objects gained: {growth.tolist()}"
