from collections.abc import Callable
from typing import Any

def call_on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any: ...
