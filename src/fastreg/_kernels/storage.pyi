from typing import Any

from numpy.typing import NDArray

def split(
    source: Any, n: int, p: int
) -> tuple[list[tuple[int, NDArray[Any]]], tuple[NDArray[Any], ...] | None]: ...
