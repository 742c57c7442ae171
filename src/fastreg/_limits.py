"""Size limits, checked before any work starts."""

import os

MOST_ROWS_OR_COLUMNS = 2**31 - 1  # BLAS and LAPACK count in 32 bits


def physical_memory() -> float:
    """The machine's memory in bytes; infinite where the system does not say."""
    if not hasattr(os, "sysconf"):
        return float("inf")
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse `what` at once if it is larger than the machine's memory."""
    if n_bytes > 2**28 and n_bytes > physical_memory():
        raise MemoryError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, but this machine has "
            f"{physical_memory() / 1e9:,.1f} GB of memory. {remedy}"
        )
