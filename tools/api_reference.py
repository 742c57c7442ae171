"""Write docs/api.md from the signatures and docstrings of the public names."""

import inspect
import re
import textwrap
from importlib import import_module
from pathlib import Path

import fastreg

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
PACKAGES = ["", ".solvers", ".models", ".metrics", ".plot", ".datasets", ".exceptions"]
PROTOCOL = r"_.*|set_\w+_request|[gs]et_params|get_metadata_routing"  # Python's and scikit-learn's
INTERNAL = {"for_targets", "only_target", "check_response", "has_units", "is_bounded"}
INTRODUCTION = """# API reference

`make docs` builds this page from the docstrings. Every estimator also has scikit-learn's
`get_params`, `set_params` and metadata requests, and once fitted `n_features_in_` and, for a table,
`feature_names_in_`."""


def entries():
    """For each package, its functions and classes by heading: first those that a user calls."""
    for suffix in PACKAGES:
        package = import_module(f"fastreg{suffix}")
        values = [getattr(package, name) for name in package.__all__]
        values = [value for value in values if not inspect.ismodule(value)]
        values.sort(key=lambda v: (not is_called(v), not inspect.isclass(v), v.__name__.lower()))
        named = {f"{package.__name__}.{value.__name__}": value for value in values}
        if suffix == ".models":  # private bases hold what several kinds of fit share
            for base in fastreg.models.GeneralizedLinearModel.__mro__[:0:-1]:
                if issubclass(base, fastreg.models.Fit) and base not in values:
                    named[f"{base.__name__} (base)"] = base
        yield package, named


def is_called(value):
    return inspect.isfunction(value) or hasattr(value, "get_params")


def anchors(headings):
    """The anchor of each of a page's headings, as GitHub makes them: repeats get a number."""
    bare = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return [f"{a}-{bare[:i].count(a)}" if a in bare[:i] else a for i, a in enumerate(bare)]


def signature(function):
    """The parameters and their defaults, without `self` and annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def markdown(docstring):
    """Section titles become bold, and their `name : meaning` lines a list."""
    text = re.sub(r"^(\w[\w ]*)\n-{3,}\n", r"**\1**\n\n", docstring, flags=re.M)
    return re.sub(r'^(\*{0,2}[\w"][\w, *"]*) : ', r"- `\1`: ", text, flags=re.M)


def members(cls, documented):
    """Those that no documented base has in the same form."""
    bases = [base for base in cls.__mro__[1:] if base in documented]
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        function = member.fget if isinstance(member, property) else getattr(member, "func", member)
        if re.fullmatch(PROTOCOL, name) or name in INTERNAL or not inspect.isfunction(function):
            continue
        inherited = any(inspect.getattr_static(base, name, None) is member for base in bases)
        if inherited or "fastreg" not in function.__module__ or not function.__doc__:
            continue
        call = signature(function) if function is member else ""
        text = textwrap.indent(markdown(inspect.cleandoc(function.__doc__)), "  ").lstrip()
        yield f"- `{name}{call}`: {text}"


def entry(heading, value, links):
    yield f"### {heading}"
    if is_called(value):
        call = textwrap.fill(value.__name__ + signature(value), 100, subsequent_indent="    ")
        yield f"```text\n{call}\n```"
    yield markdown(inspect.cleandoc(value.__doc__))
    if not inspect.isclass(value):
        return
    if bases := [links[base] for base in value.__mro__[1:] if base in links]:
        yield f"It extends {', '.join(bases)}."
    if listed := list(members(value, links)):
        yield "**Methods and properties**"
        yield "\n".join(listed)


def reference():
    packages = list(entries())
    everything = {heading: value for _, named in packages for heading, value in named.items()}
    links = {
        value: f"[`{value.__name__}`](#{target})"
        for value, target in zip(everything.values(), anchors(everything), strict=True)
    }
    index = [
        f"| `{package.__name__}` | {', '.join(links[value] for value in named.values())} |"
        for package, named in packages
    ]
    parts = [INTRODUCTION, "\n".join(["| Package | Names |", "|---|---|", *index])]
    for package, named in packages:
        parts += [f"## {package.__name__}", inspect.cleandoc(package.__doc__)]
        for heading, value in named.items():
            parts += entry(heading, value, links)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
