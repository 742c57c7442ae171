"""What this installation runs on."""

from importlib.metadata import version

import scipy.linalg  # noqa: F401  (loads the BLAS that is reported)
from threadpoolctl import threadpool_info

from fastreg._kernels import instruction_set, threads


def show_config() -> None:
    """Print the versions, the instruction set in use, the threads and the BLAS libraries."""
    for package in ("fastreg-native", "numpy", "scipy"):
        print(f"{package}: {version(package)}")
    print(f"SIMD: {instruction_set.CHOSEN} (available: {', '.join(instruction_set.AVAILABLE)})")
    print(
        f"threads: {threads.max_threads()} ({'OpenMP' if threads.has_openmp() else 'serial build'})"
    )
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            print(f"BLAS: {pool['internal_api']} {pool['version']} ({pool['filepath']})")
