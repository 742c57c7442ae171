from fastreg._types import Floats

def raise_slope(
    points: Floats, slope: float, spacing: float, capacity: int
) -> tuple[Floats, int, Floats | None]: ...
