"""Write docs/api.md from the signatures and docstrings of the public names."""

import inspect
import re
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
PACKAGES = ["", ".solvers", ".models", ".metrics", ".plot", ".datasets", ".exceptions"]


def signature(function):
    """The parameters and their defaults, without `self` and annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def markdown(docstring):
    """Section titles become bold, and their `name : meaning` lines a list."""
    text = re.sub(r"^(\w[\w ]*)\n-{3,}\n", r"**\1**\n\n", docstring, flags=re.M)
    return re.sub(r"^(\*{0,2}\w[\w, *]*) : ", r"- `\1`: ", text, flags=re.M)


def members(cls):
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        function = member.fget if isinstance(member, property) else getattr(member, "func", member)
        protocol = re.fullmatch(r"_.*|set_\w+_request|[gs]et_params|get_metadata_routing", name)
        if protocol or not inspect.isfunction(function) or "fastreg" not in function.__module__:
            continue
        call = signature(function) if function is member else ""
        summary = (inspect.getdoc(getattr(cls, name)) or "").partition("\n\n")[0]
        yield f"- `{name}{call}`" + (f": {' '.join(summary.split())}" if summary else "")


def entry(package, name):
    value = getattr(package, name)
    is_called = inspect.isfunction(value) or hasattr(value, "get_params")
    yield f"### {name}"
    if is_called:
        yield f"`{package.__name__}.{name}{signature(value)}`"
    yield markdown(inspect.cleandoc(value.__doc__))
    if inspect.isclass(value) and (listed := list(members(value))):
        yield "**Methods and properties**"
        yield "\n".join(listed)


def reference():
    parts = ["# API reference", "Built from the docstrings by `make docs`."]
    for suffix in PACKAGES:
        package = import_module(f"fastreg{suffix}")
        parts.append(f"## {package.__name__}")
        for name in sorted(package.__all__, key=str.lower):
            if not inspect.ismodule(getattr(package, name)):
                parts += entry(package, name)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
