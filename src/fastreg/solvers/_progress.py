"""The progress bar of long paths and cross-validation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastreg._extras import require

Advance = Callable[[int], object] | None


@contextmanager
def progress(total: int, verbose: object, label: str) -> Iterator[Advance]:
    """Give a function that moves a bar on by some of `total` fits, or None if not `verbose`."""
    if not verbose:
        yield None
        return
    with require("tqdm", "progress").tqdm(total=total, desc=label, unit="fit") as bar:
        yield bar.update
