"""Which build of the inner loops runs on this processor."""
import os

cdef extern from "dispatch.h":
    int fr_best_level()
    int fr_level()
    const char* fr_level_name(int level)

AVAILABLE = tuple([fr_level_name(level).decode() for level in range(fr_best_level() + 1)])
CHOSEN = fr_level_name(fr_level()).decode()

if (os.environ.get("FASTREG_SIMD") or CHOSEN) != CHOSEN:
    raise ImportError(
        f"FASTREG_SIMD is {os.environ['FASTREG_SIMD']!r}, which this processor cannot run. "
        f"Unset it, or choose one of {', '.join(AVAILABLE)}."
    )
