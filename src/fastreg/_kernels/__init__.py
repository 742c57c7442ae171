"""The compiled layer: iteration loops that run without the GIL and report a status."""

import os
from importlib import import_module


def _load_openmp() -> None:
    # By default an idle OpenMP thread spins for milliseconds, and stalls any thread that needs its
    # core, ours included. The runtime reads these once, so they are set only while it starts.
    patience = {"GOMP_SPINCOUNT": "2000", "KMP_BLOCKTIME": "1"}
    if any(name in os.environ for name in ("OMP_WAIT_POLICY", *patience)):
        patience = {}
    os.environ.update(patience)
    try:
        import_module(f"{__name__}.threads").max_threads()
    finally:
        for name in patience:
            del os.environ[name]


_load_openmp()
import_module(f"{__name__}.instruction_set")  # refuses a bad FASTREG_SIMD
