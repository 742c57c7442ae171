"""What counts as a missing value among Python objects. pandas is not imported to find out."""

from typing import Any


def is_null(item: Any) -> bool:
    """Whether it is None or pandas' NA."""
    return item is None or type(item).__name__ == "NAType"


def is_missing_item(item: Any) -> bool:
    """Whether it is null, NaN or NaT."""
    return is_null(item) or item != item
