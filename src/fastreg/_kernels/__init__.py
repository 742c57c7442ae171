"""The compiled layer: iteration loops that run without the GIL and report a status."""

from fastreg._kernels import instruction_set  # noqa: F401  (refuses a bad FASTREG_SIMD)
