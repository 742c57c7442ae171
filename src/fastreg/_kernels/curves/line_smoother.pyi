from typing import Any

from fastreg._types import Floats

LEAF: int

def build_tree(x: Floats, w: Floats, wy: Floats) -> Floats: ...
def smooth(
    x: Floats,
    w: Floats,
    wy: Floats,
    tree: Floats,
    kernel: int,
    degree: int,
    bandwidth: float,
    cutoff: float,
    targets: Floats | None,
) -> tuple[Floats, Any]: ...
